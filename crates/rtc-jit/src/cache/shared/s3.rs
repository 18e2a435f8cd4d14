//! S3-compatible storage.

use std::{path::PathBuf, sync::OnceLock};

use opendal::{ErrorKind, Operator, services};
use url::Url;

use super::store::{Answer, decode};
use crate::sys::variable;

pub(super) struct S3 {
    bucket: String,
    prefix: String,
    endpoint: Option<String>,
    region: Option<String>,
    asks_instance: bool,
    operator: OnceLock<Answer<Operator>>,
}

impl S3 {
    pub(super) fn new(bucket: &str, url: &Url) -> Result<Self, &'static str> {
        if !url.username().is_empty() || url.password().is_some() {
            return Err("holds credentials, which belong in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        }
        let mut s3 = Self {
            bucket: bucket.to_owned(),
            prefix: decode(url.path()).into_owned(),
            endpoint: None,
            region: None,
            asks_instance: false,
            operator: OnceLock::new(),
        };
        for (name, value) in url.query_pairs() {
            match &*name {
                "endpoint" => s3.endpoint = Some(value.into_owned()),
                "region" => s3.region = Some(value.into_owned()),
                "instance_credentials" => s3.asks_instance = value == "true",
                _ => return Err("has an unknown parameter"),
            }
        }
        Ok(s3)
    }

    fn operator(&self) -> Answer<&Operator> {
        let open = || {
            opendal::install_default();
            let region = self.region.clone().or_else(configured_region);
            let mut s3 = services::S3::default()
                .bucket(&self.bucket)
                .root(&self.prefix)
                .endpoint(self.endpoint.as_deref().unwrap_or_default())
                .region(region.as_deref().unwrap_or("us-east-1"));
            if !self.asks_instance {
                s3 = s3.disable_ec2_metadata();
            }
            Operator::new(s3).map_err(kind)
        };
        self.operator.get_or_init(open).as_ref().map_err(|kind| *kind)
    }

    pub(super) async fn read(&self, name: &str) -> Answer<Option<Vec<u8>>> {
        // To a reader who may not list the bucket, S3 answers "AccessDenied" for an object that is absent. Bad
        // credentials have the same status and other codes.
        let is_absent = |error: &opendal::Error| match error.kind() {
            ErrorKind::PermissionDenied => error.message().contains("AccessDenied"),
            kind => kind == ErrorKind::NotFound,
        };
        match self.operator()?.read(name).await {
            Ok(object) => Ok(Some(object.to_vec())),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(kind(error)),
        }
    }

    pub(super) async fn write(&self, name: &str, object: Vec<u8>) -> Answer<()> {
        self.operator()?.write(name, object).await.map(drop).map_err(kind)
    }
}

fn kind(error: opendal::Error) -> &'static str {
    error.kind().into_static()
}

/// The region that AWS's own tools would use.
fn configured_region() -> Option<String> {
    let text = |name| variable(name).and_then(|value| value.into_string().ok());
    let from_profile = || {
        let usual_file = || Some(std::env::home_dir()?.join(".aws/config"));
        let file = variable("AWS_CONFIG_FILE").map(PathBuf::from).or_else(usual_file)?;
        let section = match text("AWS_PROFILE").as_deref() {
            None | Some("default") => "default".to_owned(),
            Some(profile) => format!("profile {profile}"),
        };
        Some(ini::Ini::load_from_file(file).ok()?.get_from(Some(section), "region")?.to_owned())
    };
    text("AWS_REGION").or_else(|| text("AWS_DEFAULT_REGION")).or_else(from_profile)
}
