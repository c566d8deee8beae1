//! What the holder of a connection can do with it. A connection only ever gives away fewer rights.

use std::marker::PhantomData;

use crate::{Access, Api, Error};

/// It reads objects and logs, forwards ports, and asks for dry runs.
#[derive(Clone)]
pub struct ReadOnly;

/// It also runs programs in containers.
#[derive(Clone)]
pub struct Interactive;

/// It also creates, changes and deletes objects.
#[derive(Clone)]
pub struct ReadWrite;

pub type Writer = Api<ReadWrite>;

impl Api {
    /// It sends no request yet.
    pub async fn connect(access: &Access, manager: &'static str) -> Result<Self, Error> {
        Api::open(access, manager).await
    }
}

impl Writer {
    /// Only the executor of plans and the operator may call it; see `clippy.toml`.
    pub async fn connect_for_writing(access: &Access, manager: &'static str) -> Result<Self, Error> {
        Api::open(access, manager).await
    }

    pub fn new(client: kube::Client, manager: &'static str) -> Self {
        Api::with_client(client, manager)
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    pub fn interactive(&self) -> Api<Interactive> {
        self.with_rights()
    }
}

impl<R> Api<R> {
    pub fn read_only(&self) -> Api {
        self.with_rights()
    }

    fn with_rights<Fewer>(&self) -> Api<Fewer> {
        Api { connection: self.connection.clone(), rights: PhantomData }
    }
}
