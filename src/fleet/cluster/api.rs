//! The API server as raw JSON, which reads alike in every version.

use std::time::Duration;

use anyhow::{Context, anyhow};
use http::{Request, header::CONTENT_TYPE};
use kube_client::Client;
use serde_json::Value;

use crate::injector::inject::pod::text;
use crate::kube::wire::path::namespace_name;

const TIMEOUT: Duration = Duration::from_secs(30);

/// An API server, and the namespace that a command is about.
#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// `None` for all.
    pub namespace: Option<String>,
}

impl Cluster {
    /// The same cluster, narrowed to one namespace or widened to all.
    pub fn within(&self, namespace: Option<String>) -> Self {
        let client = self.client.clone();
        Self { client, namespace }
    }

    /// Narrows to the named namespace, or else to the context's.
    pub fn within_one(&self, namespace: Option<&str>) -> anyhow::Result<Self> {
        let name = namespace.unwrap_or(self.client.default_namespace());
        let checked =
            namespace_name(name).map_err(|_| anyhow!("{name:?} is not the name of a namespace"))?;
        Ok(self.within(Some(checked)))
    }

    /// Reads the object at a path.
    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.send(Request::get(path).body(Vec::new())?).await
    }

    /// As [`Self::get`], but an object that does not exist is no error.
    pub async fn find(&self, path: &str) -> anyhow::Result<Option<Value>> {
        let is_absent = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(kube_client::Error::Api(status)) if status.code == 404);
        match self.get(path).await {
            Err(error) if is_absent(&error) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Creates an object, and returns the server's answer.
    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        let request = Request::post(path).header(CONTENT_TYPE, "application/json");
        self.send(request.body(body.to_string().into())?).await
    }

    /// Visits the objects in scope a page at a time, so that a large cluster fits in memory.
    /// An empty label selector selects all of them.
    pub async fn each(
        &self,
        root: &str,
        resource: &str,
        selector: &str,
        mut visit: impl FnMut(Value),
    ) -> anyhow::Result<()> {
        let scope =
            (self.namespace.as_ref()).map_or_else(String::new, |it| format!("/namespaces/{it}"));
        let mut token = String::new();
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("labelSelector", selector)
                .append_pair("limit", "250")
                .append_pair("continue", &token)
                .finish();
            let mut page = (self.get(&format!("{root}{scope}/{resource}?{query}")).await)
                .with_context(|| format!("cannot list {resource}"))?;
            if let Value::Array(objects) = page["items"].take() {
                objects.into_iter().for_each(&mut visit);
            }
            token = text(&page["metadata"]["continue"]).into();
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    async fn send(&self, request: Request<Vec<u8>>) -> anyhow::Result<Value> {
        let answer = self.client.request::<serde_json::Map<_, _>>(request);
        let answer = tokio::time::timeout(TIMEOUT, answer).await.ok();
        Ok(answer
            .context("the API server did not answer in time")??
            .into())
    }
}
