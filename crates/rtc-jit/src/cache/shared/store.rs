//! From a URL to a store of objects. No message here repeats the URL, which can hold a password.

use std::{borrow::Cow, time::Duration};

use url::Url;

use super::{redis::Redis, s3::S3};
use crate::{Error, Result};

const EXPECTED: &str = "redis://host[:port][/database] or s3://bucket[/prefix][?endpoint=URL&region=NAME]";

/// Only the kind of a failure is kept, since its text can quote the request.
pub(super) type Answer<T> = std::result::Result<T, &'static str>;

/// A checked address. Nothing is connected before the first request.
pub(super) enum Store {
    Redis(Redis),
    S3(S3),
}

impl Store {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let wrong = |why: &str| Error::Config(format!("the shared cache's URL {why}; write {EXPECTED}"));
        let url = Url::parse(url).map_err(|error| wrong(&format!("is malformed ({error})")))?;
        let host =
            url.host_str().filter(|host| !host.is_empty()).ok_or_else(|| wrong("names no host or bucket"))?;
        match url.scheme() {
            "redis" | "rediss" if url.query().is_none() => {
                Redis::new(host, &url).map(Self::Redis).map_err(wrong)
            }
            "s3" => S3::new(host, &url).map(Self::S3).map_err(wrong),
            _ => Err(wrong("is of an unknown form")),
        }
    }

    pub(super) async fn read(&self, name: &str) -> Answer<Option<Vec<u8>>> {
        match self {
            Self::Redis(redis) => redis.read(name).await,
            Self::S3(s3) => s3.read(name).await,
        }
    }

    /// Redis deletes the object after `expiry`. S3 needs a lifecycle rule for that.
    pub(super) async fn write(&self, name: &str, object: Vec<u8>, expiry: Option<Duration>) -> Answer<()> {
        match self {
            Self::Redis(redis) => redis.write(name, object, expiry).await,
            Self::S3(s3) => s3.write(name, object).await,
        }
    }
}

pub(super) fn decode(text: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}
