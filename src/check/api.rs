//! The API server as raw JSON, which reads alike in every version.

use std::time::Duration;

use anyhow::Context;
use http::{Request, header::CONTENT_TYPE};
use kube_client::Client;
use serde_json::Value;

use crate::inject::pod::text;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The API server's error, in its own words.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct ApiError {
    pub code: u16,
    message: String,
}

pub(super) struct Cluster {
    pub client: Client,
    /// `None` for all.
    pub namespace: Option<String>,
}

impl Cluster {
    pub fn new(client: Client, namespace: Option<String>) -> Self {
        Self { client, namespace }
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.send(Request::get(path).body(Vec::new())?).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        let request = Request::post(path).header(CONTENT_TYPE, "application/json");
        self.send(request.body(body.to_string().into())?).await
    }

    /// Visits the objects in scope a page at a time, so that a large cluster fits in memory.
    pub async fn each(
        &self,
        root: &str,
        resource: &str,
        mut visit: impl FnMut(Value),
    ) -> anyhow::Result<()> {
        let scope =
            (self.namespace.as_ref()).map_or_else(String::new, |it| format!("/namespaces/{it}"));
        let mut token = String::new();
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("limit", "250")
                .append_pair("continue", &token)
                .finish();
            let mut page = self
                .get(&format!("{root}{scope}/{resource}?{query}"))
                .await?;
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
        let answer = tokio::time::timeout(
            TIMEOUT,
            self.client.request::<serde_json::Map<_, _>>(request),
        )
        .await;
        match answer.context("the API server did not answer in time")? {
            Ok(object) => Ok(object.into()),
            Err(kube_client::Error::Api(status)) => Err(ApiError {
                code: status.code,
                message: status.message,
            }
            .into()),
            Err(error) => Err(error.into()),
        }
    }
}
