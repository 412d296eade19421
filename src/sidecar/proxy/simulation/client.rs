//! A sidecar that can be killed, and a controller's client and informer before it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{
    Method, Request, Response,
    header::{CONTENT_TYPE, USER_AGENT},
};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    cells::version,
    millis, now, one_in,
    server::{ATTEMPT, Model},
};
use crate::base::body::{Body, Payload, full, header};
use crate::kube::upstream::ApiServer;
use crate::shared::{policy::InForce, tuning::Tuning};
use crate::sidecar::{
    identity::Token,
    proxy::{common::Common, headers, relay::Relay},
};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/a/widgets";

/// restatus, from one start to the next.
pub struct Sidecar {
    model: Model,
    policy: InForce,
    state_dir: TempDir,
    /// A fault: each restart finds no fences.
    pub forgets_fences: AtomicBool,
    /// The relay, and the token that ends its requests as a kill does.
    running: Mutex<Option<(Arc<Relay>, CancellationToken)>>,
}

impl Sidecar {
    /// The settings are written as annotations are, such as `strategy=safe rescue=status,updates`.
    pub fn start(model: &Model, settings: &str) -> Arc<Self> {
        let mut tuning = Tuning::usual();
        for (name, value) in settings.split(' ').filter_map(|it| it.split_once('=')) {
            tuning.set(name, value).unwrap().unwrap();
        }
        let sidecar = Self {
            model: model.clone(),
            policy: InForce::new(tuning.policy()),
            state_dir: tempfile::tempdir().unwrap(),
            forgets_fences: AtomicBool::default(),
            running: Mutex::default(),
        };
        sidecar.restart();
        Arc::new(sidecar)
    }

    /// Kills it, and starts it on the same state folder.
    pub fn restart(&self) {
        let mut running = self.running.lock();
        let is_restart = running.take().map(|(_, kill)| kill.cancel()).is_some();
        if self.forgets_fences.load(Relaxed) {
            let _ = std::fs::remove_file(self.state_dir.path().join("fences.jsonl"));
        }
        let common = Common {
            clock: now,
            ..Common::open(self.state_dir.path(), is_restart, self.policy.clone()).unwrap()
        };
        let relay = Relay::new(common.into(), Arc::new(self.model.clone()), token(), 0);
        *running = Some((relay.into(), CancellationToken::new()));
    }

    /// Frees what has expired, as a port does every few seconds.
    pub fn sweep(&self) {
        self.running().0.sweep();
    }

    fn running(&self) -> (Arc<Relay>, CancellationToken) {
        self.running.lock().clone().unwrap()
    }
}

fn token() -> Token {
    let text = "token".into();
    Token { text, of_pod: None }
}

/// A program's way to the server.
#[derive(Clone)]
pub struct Client {
    pub model: Model,
    /// None for a program that goes direct.
    pub sidecar: Option<Arc<Sidecar>>,
    pub agent: &'static str,
}

/// What a request got.
#[derive(Clone, Debug, Default)]
pub struct Got {
    /// Zero if no answer came.
    pub code: u16,
    /// The header `restatus-outcome`.
    pub outcome: String,
    pub body: Value,
}

/// The objects that a watch has shown, by name.
pub type Cache = Arc<Mutex<BTreeMap<String, Value>>>;

impl Client {
    /// A controller behind a sidecar of its own, before a new server that has the widget `w`.
    pub fn behind(settings: &str) -> (Self, Value) {
        let model = Model::default();
        let sidecar = Some(Sidecar::start(&model, settings));
        let created = model.with(|storage| storage.create("w"));
        (
            Self {
                model,
                sidecar,
                agent: "controller/1",
            },
            created,
        )
    }

    /// Kills its sidecar, once in so many times. One that forgets its fences is killed every time,
    /// or few races would show that fault.
    pub fn maybe_kill(&self, odds: u32) {
        self.sidecar
            .iter()
            .filter(|it| one_in(odds) || it.forgets_fences.load(Relaxed))
            .for_each(|it| it.restart());
    }

    /// `path` begins with a widget's name.
    pub async fn send(&self, method: Method, path: &str, body: &Value, attempt: usize) -> Got {
        let media_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = Request::builder()
            .method(method)
            .uri(format!("{WIDGETS}/{path}"));
        let request = request
            .header(CONTENT_TYPE, media_type)
            .header(ATTEMPT, attempt);
        let Some((response, _)) = self.exchange(request, full(body.to_string())).await else {
            return Got::default();
        };
        let (head, body) = response.into_parts();
        Got {
            code: head.status.as_u16(),
            outcome: header(&head.headers, "restatus-outcome".parse().unwrap()).into(),
            body: serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap(),
        }
    }

    /// Writes an object's status.
    pub async fn put_status(&self, object: &Value) -> Got {
        let path = format!("{}/status", object["metadata"]["name"].as_str().unwrap());
        self.send(Method::PUT, &path, object, 0).await
    }

    /// Starts an informer, which takes `delay` to store each event. It resumes a watch that ends.
    pub async fn inform(&self, delay: Duration) -> Cache {
        let (client, cache) = (self.clone(), Cache::default());
        let mut revision = self.model.with(|storage| storage.revision);
        let filled = cache.clone();
        tokio::spawn(async move {
            loop {
                let path = format!(
                    "{WIDGETS}?watch=true&allowWatchBookmarks=true&resourceVersion={revision}"
                );
                let Some((response, kill)) = client.exchange(Request::get(path), full("")).await
                else {
                    continue;
                };
                let mut body = response.into_body();
                while let Some(Some(Ok(frame))) = kill.run_until_cancelled(body.frame()).await {
                    let events = frame.into_data().unwrap();
                    for event in serde_json::Deserializer::from_slice(&events).into_iter() {
                        let event: Value = event.unwrap();
                        revision = version(&event["object"]);
                        tokio::spawn(store(filled.clone(), event, delay));
                    }
                }
            }
        });
        // It is open by then.
        sleep(millis(20)).await;
        cache
    }

    /// None if no answer came. The token fires when the sidecar is killed.
    async fn exchange(
        &self,
        request: http::request::Builder,
        body: Body,
    ) -> Option<(Response<Body>, CancellationToken)> {
        let request = request.header(USER_AGENT, self.agent).body(body).unwrap();
        let Some((relay, kill)) = self.sidecar.as_ref().map(|it| it.running()) else {
            let (parts, body) = request.into_parts();
            let head = headers::outgoing(parts, &token()).unwrap();
            let response = self
                .model
                .send(&head, Payload::hold(body).await.unwrap())
                .await;
            return Some((response.ok()?, CancellationToken::new()));
        };
        tokio::select! {
            biased;
            () = kill.cancelled() => None,
            response = relay.handle(request) => Some((response, kill.clone())),
        }
    }
}

async fn store(cache: Cache, event: Value, delay: Duration) {
    sleep(delay).await;
    let object = &event["object"];
    match (event["type"].as_str(), object["metadata"]["name"].as_str()) {
        (Some("DELETED"), Some(name)) => cache.lock().remove(name),
        (Some("ADDED" | "MODIFIED"), Some(name)) => {
            cache.lock().insert(name.into(), object.clone())
        }
        _ => None,
    };
}
