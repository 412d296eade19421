//! Makes the edits of a [`InjectionPlan`] to its pod.

use serde_json::{Value, json};

use super::{
    env,
    keys::{INJECTED_LABEL, SKIPPED_ANNOTATION},
    kubeconfigs,
    patch::Editor,
    plan::InjectionPlan,
    pod::{self, items, text},
    surroundings::Stage,
    targets::Redirectable,
    token,
};

impl InjectionPlan<'_> {
    /// Adds the sidecar and redirects the containers. Returns the warnings for the user.
    pub(super) fn apply(self, editor: &mut Editor) -> Vec<String> {
        for target in &self.targets {
            self.redirect(editor, target);
        }
        // The sidecar goes last unless an init container needs it, so that a mesh sets up the network
        // first. Inserting it shifts the indexes of init containers, so the redirects come before this.
        let position = (self.targets.iter())
            .find_map(|target| target.container.init_index())
            .unwrap_or(items(&self.pod["spec"]["initContainers"]).len());
        editor.insert("/spec", "initContainers", position, self.sidecar());
        for volume in self.volumes() {
            editor.push("/spec", "volumes", volume);
        }
        self.add_pull_secrets(editor);
        editor.set_metadata("labels", INJECTED_LABEL, "true");
        editor.remove_annotation(SKIPPED_ANNOTATION);
        self.warnings
    }

    fn redirect(&self, editor: &mut Editor, target: &Redirectable) {
        let Self { layout, .. } = self;
        let at = target.container.pointer();
        let covered = |editor: &Editor, mount: &Value| {
            let mut mounts = editor.list(&at, "volumeMounts").iter();
            mounts
                .position(|old| pod::same_path(text(&old["mountPath"]), text(&mount["mountPath"])))
        };
        // Other injectors copy a container's first token mount without its `subPath`, so the real
        // token must come before our overlay.
        let overlay = layout.overlay(token::PUBLISHED, token::STANDARD_DIR);
        let position = covered(editor, &overlay).filter(|_| target.in_cluster);
        let position = position.unwrap_or(editor.list(&at, "volumeMounts").len());
        let token = self.model.token.mount(layout, &layout.token_dir());
        editor.insert(&at, "volumeMounts", position, token);

        let mounts = (target.in_cluster.then_some(overlay).into_iter())
            .chain([layout.published_mount()])
            .chain(kubeconfigs::overlays(&target.kubeconfigs, layout));
        for mount in mounts {
            match covered(editor, &mount) {
                Some(index) => editor.replace(&format!("{at}/volumeMounts/{index}"), mount),
                None => editor.push(&at, "volumeMounts", mount),
            }
        }
        if target.in_cluster {
            env::redirect_address(editor, &at, self.settings.port);
        }
        if target.by_kubeconfig {
            env::redirect_kubeconfig(editor, &at, &layout.kubeconfig());
        }
        env::exempt_loopback(editor, &at);
    }

    fn add_pull_secrets(&self, editor: &mut Editor) {
        let ours = &self.injector.image_pull_secret;
        // Kubernetes adds a ServiceAccount's pull secrets only to a pod that names none.
        let inherited = match self.stage {
            Stage::Manifest(Some(account))
                if !ours.is_empty() && items(&self.pod["spec"]["imagePullSecrets"]).is_empty() =>
            {
                account.pull_secrets.as_slice()
            }
            _ => &[],
        };
        for name in inherited.iter().chain(ours) {
            if pod::named(&editor.pod()["spec"]["imagePullSecrets"], name).is_none() {
                editor.push("/spec", "imagePullSecrets", json!({"name": name}));
            }
        }
    }
}
