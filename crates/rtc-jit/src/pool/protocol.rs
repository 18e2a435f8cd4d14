//! What a supervisor and its worker say to each other, and the worker's side of it.
//!
//! The worker sends its [`greeting`] and gets a [`Setup`]. Then each [`Request`] gets one [`Response`].

use std::{env::set_current_dir, io};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    compile::{PchReport, Product, Request, Runner, Setup},
    os::Channel,
    sources::stand_ins,
};

/// The frames are private to one release, and the key counts on the worker having the same stand-ins.
pub(super) fn greeting() -> Vec<u8> {
    [concat!("rtc worker ", env!("CARGO_PKG_VERSION"), " ").as_bytes(), &stand_ins::digest()].concat()
}

/// The result of a compile, whether it succeeded or not, from a worker that lives on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Response {
    pub(super) result: rtc_core::Result<Product>,
    pub(super) precompiled: PchReport,
}

pub(super) fn send(channel: &mut Channel, message: &impl Serialize) -> io::Result<()> {
    channel.send(&postcard::to_stdvec(message).map_err(io::Error::other)?)
}

pub(super) fn receive<T: DeserializeOwned>(channel: &mut Channel) -> io::Result<T> {
    postcard::from_bytes(&channel.receive()?).map_err(io::Error::other)
}

/// Compiles until the supervisor goes away.
pub(crate) fn serve(mut channel: Channel) -> io::Result<()> {
    channel.send(&greeting())?;
    let mut runner = Runner::new(receive::<Setup>(&mut channel)?);
    loop {
        let request: Request = receive(&mut channel)?;
        if !request.places.is_current() {
            // If the folder is gone, so are the headers in it.
            let _ = set_current_dir(request.places.working_dir()).or_else(|_| set_current_dir("/"));
        }
        let result = runner.run(&request, None);
        send(&mut channel, &Response { result, precompiled: runner.precompiled() })?;
    }
}
