//! The kube-rs probe that `tests/clients/doc.go` describes.

use std::pin::pin;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_client::api::{ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams};
use kube_client::{Api, Client, Config, Error};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let prefix = std::env::args().nth(1).context("no name prefix given")?;
    probe(Config::infer().await?, &format!("{prefix}-default")).await?;
    probe(Config::incluster()?, &format!("{prefix}-in-cluster")).await
}

async fn probe(config: Config, name: &str) -> Result<()> {
    let services = Api::<Service>::default_namespaced(Client::try_from(config)?);
    let by_name = format!("metadata.name={name}");
    let mut list = services
        .list(&ListParams::default().fields(&by_name))
        .await?;
    let mut held = list.items.pop().context("the list is empty")?;

    let version = list.metadata.resource_version.unwrap_or_default();
    let params = WatchParams::default().fields(&by_name).disable_bookmarks();
    let mut watch = pin!(services.watch(&params, &version).await?);
    let edit = Patch::Merge(json!({"spec": {"selector": {"edited": "yes"}}}));
    services.patch(name, &PatchParams::default(), &edit).await?;
    let event = match watch.next().await.context("the watch ended")?? {
        WatchEvent::Modified(_) => "MODIFIED",
        other => bail!("unexpected {other:?}"),
    };

    *conditions(&mut held) = vec![condition("Probed", "False")?];
    let first = put(&services, name, &mut held).await?;
    let mut codes = first.to_string();
    if first == 200 {
        let answered = conditions(&mut held);
        let probed = answered.first_mut().context("no condition came back")?;
        probed.status = "True".to_owned();
        answered.push(condition("Confirmed", "True")?);
        let second = put(&services, name, &mut held).await?;
        codes = format!("{first} {second}");
    }
    let listed_name = held.metadata.name.unwrap_or_default();
    let version = held.metadata.resource_version.unwrap_or_default();
    println!("{listed_name} {event} {codes} {version}");
    Ok(())
}

/// Writes the status and returns the HTTP status code. A successful answer replaces the copy.
async fn put(services: &Api<Service>, name: &str, held: &mut Service) -> Result<u16> {
    let params = PostParams::default();
    let result = services.replace_status(name, &params, &*held).await;
    match result {
        Ok(answer) => {
            *held = answer;
            Ok(200)
        }
        Err(Error::Api(refusal)) => Ok(refusal.code),
        Err(error) => Err(error.into()),
    }
}

fn conditions(service: &mut Service) -> &mut Vec<Condition> {
    let status = service.status.get_or_insert_default();
    status.conditions.get_or_insert_default()
}

fn condition(name: &str, status: &str) -> Result<Condition> {
    Ok(serde_json::from_value(json!({
        "type": name, "status": status, "reason": "Probed", "message": "",
        "lastTransitionTime": jiff::Timestamp::now(),
    }))?)
}
