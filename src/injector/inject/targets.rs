//! Which containers are redirected, and how.

use serde_json::Value;

use super::{
    env,
    kubeconfigs::{self, Mounted},
    pod::{self, Container, items, text},
    settings::Settings,
    skip::{Skip, SkipReason, shorten},
    surroundings::Stage,
    token::TokenMount,
};

/// A container that can be redirected, with its credentials and the redirects that suit it.
#[derive(Clone)]
pub(super) struct Redirectable<'a> {
    pub container: Container<'a>,
    pub token: TokenMount<'a>,
    pub kubeconfigs: Vec<Mounted<'a>>,
    pub by_kubeconfig: bool,
    pub in_cluster: bool,
}

/// Returns the container that the sidecar is modelled on, and all that may share that sidecar.
pub(super) fn choose<'a>(
    pod: &'a Value,
    stage: Stage,
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<(Redirectable<'a>, Vec<Redirectable<'a>>), Skip> {
    let (mut targets, mut refused) = (Vec::new(), Vec::new());
    for container in selected(pod, settings)? {
        match Redirectable::new(pod, container, stage, settings) {
            Ok(target) => targets.push(target),
            Err((reason, problem)) => {
                refused.push(reason.because(format!("container {:?} {problem}", container.name())));
            }
        }
    }
    let main = &pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"];
    let model = targets.iter().min_by_key(|target| {
        let container = target.container;
        (
            main != container.name(),
            env::route(container, true).is_empty(),
        )
    });
    let Some(model) = model.cloned() else {
        let most_telling = refused
            .into_iter()
            .min_by_key(|skip| skip.reason == SkipReason::NoToken);
        return Err(most_telling.unwrap_or_else(|| SkipReason::Malformed.because("no containers")));
    };

    // A helper container without a token is normal. One that was asked for by name is not.
    if !settings.containers.is_empty() {
        warnings.extend(
            refused
                .iter()
                .map(|skip| format!("not redirected: {}", skip.detail)),
        );
    }
    // A redirected container gets the model's token and cluster, so it must have had the same ones.
    targets.retain(|target| {
        let is_alike = target.token == model.token
            && target.kubeconfigs == model.kubeconfigs
            && env::own_address(target.container) == env::own_address(model.container);
        if !is_alike {
            warnings.push(shorten(&format!(
                "not redirected: container {:?} has other credentials or another API server than {:?}",
                target.container.name(),
                model.container.name()
            )));
        }
        is_alike
    });
    Ok((model, targets))
}

fn selected<'a>(pod: &'a Value, settings: &Settings) -> Result<Vec<Container<'a>>, Skip> {
    let names = &settings.containers;
    let chosen: Vec<_> = pod::containers(pod)
        .filter(|container| match names.is_empty() {
            true => container.init_index().is_none(),
            false => names.iter().any(|name| name == container.name()),
        })
        .collect();
    match (names.iter()).find(|name| chosen.iter().all(|it| it.name() != *name)) {
        Some(name) => Err(SkipReason::BadAnnotation.because(format!(
            "restatus.dev/containers: the pod has no container {name:?}"
        ))),
        None => Ok(chosen),
    }
}

impl<'a> Redirectable<'a> {
    fn new(
        pod: &'a Value,
        container: Container<'a>,
        stage: Stage,
        settings: &Settings,
    ) -> Result<Self, (SkipReason, String)> {
        let token = TokenMount::find(pod, container, stage)
            .map_err(|it| (SkipReason::NoToken, it.into()))?;
        let kubeconfigs = kubeconfigs::find(pod, container, &settings.kubeconfigs)
            .map_err(|problem| (SkipReason::BadAnnotation, problem))?;
        // kube-rs may send a kubeconfig's loopback address to HTTPS_PROXY, and `envFrom` may hold
        // that variable or a KUBECONFIG unseen. The annotation vouches for both.
        let is_doubtful =
            env::has_proxy(container.value) || !items(&container.value["envFrom"]).is_empty();
        let by_kubeconfig = !has_own_config(container)
            && (settings.redirect).map_or(!is_doubtful, |redirect| redirect.kubeconfig);
        let in_cluster = settings.redirect.is_none_or(|redirect| redirect.in_cluster);
        if !by_kubeconfig && !in_cluster && kubeconfigs.is_empty() {
            let problem = "has a kubeconfig of its own; name it in restatus.dev/kubeconfigs";
            return Err((SkipReason::NoRedirect, problem.into()));
        }
        Ok(Self {
            container,
            token,
            kubeconfigs,
            by_kubeconfig,
            in_cluster,
        })
    }
}

/// Whether the container says itself where its API server is. That may be another cluster.
fn has_own_config(container: Container) -> bool {
    // A word may be a whole shell script.
    let mut flags = (container.words())
        .flat_map(|word| word.split(|c: char| c.is_whitespace() || "=\"'".contains(c)))
        .filter_map(|word| Some(word.strip_prefix('-')?.trim_start_matches('-')));
    let mut mounts = items(&container.value["volumeMounts"]).iter();
    env::is_set(container.value, "KUBECONFIG")
        || env::is_set(container.value, "KUBERNETES_MASTER")
        || flags.any(|flag| matches!(flag, "kubeconfig" | "master"))
        || mounts.any(|mount| {
            text(&mount["mountPath"])
                .split('/')
                .any(|part| part == ".kube")
        })
}
