//! The kube-rs probe that `tests/clients/doc.go` describes.

use std::pin::pin;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Service;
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
    let mut stale = list.items.pop().context("the list is empty")?;

    let version = list.metadata.resource_version.unwrap_or_default();
    let params = WatchParams::default().fields(&by_name).disable_bookmarks();
    let mut watch = pin!(services.watch(&params, &version).await?);
    let edit = Patch::Merge(json!({"metadata": {"annotations": {"edited": "yes"}}}));
    services.patch(name, &PatchParams::default(), &edit).await?;
    let event = match watch.next().await.context("the watch ended")?? {
        WatchEvent::Modified(_) => "MODIFIED",
        other => bail!("unexpected {other:?}"),
    };

    stale.status = serde_json::from_value(json!({"conditions": [{
        "type": "Probed", "status": "True", "reason": "Probed", "message": "",
        "lastTransitionTime": jiff::Timestamp::now(),
    }]}))?;
    let code = match services
        .replace_status(name, &PostParams::default(), &stale)
        .await
    {
        Ok(_) => 200,
        Err(Error::Api(refusal)) => refusal.code,
        Err(error) => return Err(error.into()),
    };
    println!("{} {event} {code}", stale.metadata.name.unwrap_or_default());
    Ok(())
}
