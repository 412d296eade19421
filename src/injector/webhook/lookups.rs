//! What the webhook reads from the cluster for each pod.
//!
//! Nothing is cached: a namespace is often annotated only a moment before its first pod is created.

use std::time::Duration;

use http::Request;
use kube_client::Client;
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use super::rollout;
use crate::base::messages::describe;
use crate::injector::inject::{Injector, pod::items};
use crate::kube::wire::path::namespace_name;

/// The chart has the API server wait 3 s for the whole review.
const TIMEOUT: Duration = Duration::from_secs(2);

/// The webhook's way to the cluster.
pub struct Lookups {
    pub client: Client,
    /// Whether a forbidden lookup skips the pod. Otherwise the pod gets the webhook's own defaults.
    pub is_required: bool,
    /// The Deployment that runs this webhook.
    pub deployment: Option<String>,
    pub stopping: CancellationToken,
    pub waiting: Semaphore,
}

/// What bears on one pod.
#[derive(Default)]
pub struct Found {
    pub namespace: Value,
    pub limit_ranges: Vec<Value>,
    /// The settings of this webhook's successor, once it has one.
    pub injector: Option<Injector>,
    pub warning: Option<String>,
}

impl Lookups {
    /// Each review that waits for its lookups holds its parsed pod.
    pub const MAX_WAITING: usize = 64;

    /// The error says what could not be read.
    pub async fn find(&self, namespace: &str) -> Result<Found, String> {
        if namespace_name(namespace).is_err() {
            return Ok(Found::default());
        }
        let path = format!("/api/v1/namespaces/{namespace}");
        let reads = async {
            let _turn = self.waiting.acquire().await;
            let ranges = format!("{path}/limitranges");
            tokio::join!(self.get(&path), self.get(&ranges), self.successor())
        };
        let problem =
            |cause: &str| format!("cannot read the namespace and its LimitRanges: {cause}");
        let (namespace, ranges, injector) = (timeout(TIMEOUT, reads).await)
            .map_err(|_| problem("the API server did not answer in time"))?;

        let mut warning = None;
        let mut settle = |read: Result<Value, kube_client::Error>| match read {
            Ok(object) => Ok(object),
            Err(kube_client::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
            Err(kube_client::Error::Api(status)) if status.code == 403 && !self.is_required => {
                warning = Some("the webhook may not read this namespace or its LimitRanges, so it cannot honour them".into());
                Ok(Value::Null)
            }
            Err(kube_client::Error::Api(status)) => Err(problem(&status.message)),
            Err(error) => Err(problem(&describe(&error))),
        };
        Ok(Found {
            namespace: settle(namespace)?,
            limit_ranges: items(&settle(ranges)?["items"]).to_vec(),
            injector: injector?,
            warning,
        })
    }

    /// If the Deployment cannot be read, this pod's own settings are the best that are known.
    async fn successor(&self) -> Result<Option<Injector>, String> {
        let Some(name) = &self.deployment else {
            return Ok(None);
        };
        let namespace = self.client.default_namespace();
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
        match self.get(&path).await {
            Ok(deployment) => rollout::settings(&deployment, self.stopping.is_cancelled()),
            Err(_) => Ok(None),
        }
    }

    async fn get(&self, path: &str) -> Result<Value, kube_client::Error> {
        let request = Request::get(path).body(Vec::new());
        self.client
            .request(request.map_err(kube_client::Error::HttpError)?)
            .await
    }
}
