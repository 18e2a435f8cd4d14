//! From a URL to a connection. No message here repeats the URL, which can hold a password.

use std::{borrow::Cow, time::Duration};

use opendal::{Operator, services};
use url::Url;

use crate::{Error, Result, sys::variable};

const EXPECTED: &str = "redis://host[:port][/database] or s3://bucket[/prefix][?endpoint=URL&region=NAME]";

/// A checked address. Nothing is connected until [`open`](Self::open).
pub(super) enum Store {
    Redis(Box<services::Redis>),
    S3(Box<services::S3>),
}

impl Store {
    pub(super) fn parse(url: &str, expiry: Option<Duration>) -> Result<Self> {
        let wrong = |why: &str| Error::Config(format!("the shared cache's URL {why}; write {EXPECTED}"));
        let url = Url::parse(url).map_err(|error| wrong(&format!("is malformed ({error})")))?;
        let host =
            url.host_str().filter(|host| !host.is_empty()).ok_or_else(|| wrong("names no host or bucket"))?;
        let (user, password, path) =
            (decode(url.username()), decode(url.password().unwrap_or_default()), decode(url.path()));
        match url.scheme() {
            "redis" | "rediss" if url.query().is_none() => {
                let database = Some(path.trim_matches('/'))
                    .filter(|number| !number.is_empty())
                    .map_or(Ok(0), str::parse);
                let redis = services::Redis::default()
                    .endpoint(&format!("{}://{host}:{}", url.scheme(), url.port().unwrap_or(6379)))
                    .username(&user)
                    .password(&password)
                    .db(database.map_err(|_| wrong("has a database that is not a number"))?);
                Ok(Self::Redis(Box::new(
                    expiry
                        .into_iter()
                        .fold(redis, |redis, expiry| redis.default_ttl(expiry.max(Duration::from_secs(1)))),
                )))
            }
            "s3" if user.is_empty() && password.is_empty() => {
                let region = variable("AWS_REGION")
                    .map_or("us-east-1".into(), |region| region.to_string_lossy().into_owned());
                let (mut s3, mut asks_instance) =
                    (services::S3::default().bucket(host).root(&path).region(&region), false);
                for (name, value) in url.query_pairs() {
                    match &*name {
                        "endpoint" => s3 = s3.endpoint(&value),
                        "region" => s3 = s3.region(&value),
                        "instance_credentials" => asks_instance = value == "true",
                        _ => return Err(wrong("has an unknown parameter")),
                    }
                }
                Ok(Self::S3(Box::new(if asks_instance { s3 } else { s3.disable_ec2_metadata() })))
            }
            "s3" => {
                Err(wrong("holds credentials, which belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"))
            }
            _ => Err(wrong("is of an unknown form")),
        }
    }

    pub(super) fn open(self) -> opendal::Result<Operator> {
        opendal::install_default();
        match self {
            Self::Redis(redis) => Operator::new(*redis),
            Self::S3(s3) => Operator::new(*s3),
        }
    }
}

fn decode(text: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}
