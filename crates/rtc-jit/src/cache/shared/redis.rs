//! Redis, with or without TLS.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use redis::{
    AsyncConnectionConfig, Cmd, FromRedisValue, RedisConnectionInfo, RedisError, aio::MultiplexedConnection,
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, crypto::aws_lc_rs, pki_types::ServerName},
};
use url::Url;

use super::store::{Answer, decode};
use crate::lock;

pub(super) struct Redis {
    host: String,
    port: u16,
    uses_tls: bool,
    login: RedisConnectionInfo,
    /// A request takes one for itself, so that one which failed or stalled is never used again.
    idle: Mutex<Vec<MultiplexedConnection>>,
}

impl Redis {
    pub(super) fn new(host: &str, url: &Url) -> Result<Self, &'static str> {
        let database = match url.path().trim_matches('/') {
            "" => 0,
            number => number.parse().map_err(|_| "has a database that is not a number")?,
        };
        let mut login = RedisConnectionInfo::default().set_db(database);
        if !url.username().is_empty() {
            login = login.set_username(decode(url.username()));
        }
        if let Some(password) = url.password() {
            login = login.set_password(decode(password));
        }
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(6379),
            uses_tls: url.scheme() == "rediss",
            login,
            idle: Mutex::default(),
        })
    }

    pub(super) async fn read(&self, name: &str) -> Answer<Option<Vec<u8>>> {
        self.ask(&Cmd::get(name)).await
    }

    pub(super) async fn write(&self, name: &str, object: Vec<u8>, expiry: Option<Duration>) -> Answer<()> {
        let command = match expiry {
            Some(expiry) => Cmd::set_ex(name, object, expiry.as_secs().max(1)),
            None => Cmd::set(name, object),
        };
        self.ask(&command).await
    }

    /// The caller sets the deadline, by dropping the future.
    async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Answer<T> {
        let kept = lock(&self.idle).pop();
        // A server closes idle connections. Both commands can be repeated.
        if let Some(mut connection) = kept
            && let Ok(answer) = command.query_async(&mut connection).await
        {
            lock(&self.idle).push(connection);
            return Ok(answer);
        }
        let mut connection = self.connect().await?;
        let answer = command.query_async(&mut connection).await.map_err(kind)?;
        lock(&self.idle).push(connection);
        Ok(answer)
    }

    async fn connect(&self) -> Answer<MultiplexedConnection> {
        let stream = TcpStream::connect((&*self.host, self.port)).await.map_err(|_| "cannot connect")?;
        let _ = stream.set_nodelay(true);
        if !self.uses_tls {
            return self.log_in(stream).await;
        }
        // rustls panics if it has to choose a provider in a program that also enables `ring`.
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map_err(|_| "the system's certificates cannot be read")?;
        let name =
            ServerName::try_from(self.host.clone()).map_err(|_| "the host's name is not valid for TLS")?;
        let secured = TlsConnector::from(Arc::new(config.with_no_client_auth())).connect(name, stream).await;
        self.log_in(secured.map_err(|_| "the TLS handshake failed")?).await
    }

    async fn log_in(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Answer<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, driver) =
            MultiplexedConnection::new_with_config(&self.login, stream, config).await.map_err(kind)?;
        tokio::spawn(driver);
        Ok(connection)
    }
}

fn kind(error: RedisError) -> &'static str {
    match error.kind() {
        redis::ErrorKind::AuthenticationFailed => "the login was refused",
        redis::ErrorKind::Io => "the connection was lost",
        _ => "the server answered with an error",
    }
}
