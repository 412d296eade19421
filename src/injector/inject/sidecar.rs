//! The sidecar container and its volumes, as JSON.

use serde_json::{Value, json};

use super::{
    env,
    keys::ADMIN_PORT_NAME,
    kubeconfigs,
    layout::{BINARY, read_only},
    plan::InjectionPlan,
    pod::{self, items, text},
    surroundings::Stage,
    token::{self, TokenMount},
};
use crate::shared::policy::Waiting;

impl InjectionPlan<'_> {
    /// The container to add.
    pub(super) fn sidecar(&self) -> Value {
        let admin_port = self.settings.admin_port;
        let image = self.settings.image.as_ref().unwrap_or(&self.injector.image);
        let mut container = json!({"name": self.layout.name, "image": image});
        if let Some(policy) = &self.injector.image_pull_policy {
            container["imagePullPolicy"] = policy.as_str().into();
        }
        container["restartPolicy"] = "Always".into();
        container["args"] = self.args().into();
        self.add_environment(&mut container);
        container["ports"] = json!([{"name": ADMIN_PORT_NAME, "containerPort": admin_port}]);
        // The kubelet starts the next container when this hook returns; a startup probe takes a
        // second or more.
        container["lifecycle"] = json!({"postStart": {"exec": {"command": self.wait_command()}}});
        // A mesh with strict mTLS refuses the kubelet's network probes, unless its webhook has
        // rewritten them, and Istio's runs before ours. Each exec costs the node a process.
        container["livenessProbe"] = json!({
            "exec": {"command": [BINARY, "wait", format!("--port={admin_port}")]},
            "periodSeconds": 20,
            "timeoutSeconds": 10,
        });
        container["resources"] = self.resources.clone();
        container["securityContext"] = self.security_context();
        container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
        container["volumeMounts"] = self.mounts().into();
        container
    }

    /// The volumes to add.
    pub(super) fn volumes(&self) -> Vec<Value> {
        // In memory, the CA's key stays off the node's disk, and the cluster autoscaler does not
        // count the pod as one with local storage.
        let scratch =
            |part| json!({"name": self.layout.volume(part), "emptyDir": {"medium": "Memory"}});
        let all = json!({"path": "all", "fieldRef": {"fieldPath": "metadata.annotations"}});
        let annotations =
            json!({"name": self.layout.volume("annotations"), "downwardAPI": {"items": [all]}});
        let mut volumes = vec![scratch("state"), scratch("published"), annotations];
        if self.model.token == TokenMount::Promised {
            volumes.push(token::projected_volume(&self.layout.token_volume()));
        }
        volumes
    }

    fn args(&self) -> Vec<String> {
        let Self {
            settings, layout, ..
        } = self;
        let mut args = vec![
            "proxy".into(),
            format!("--listen=127.0.0.1:{}", settings.port),
            format!("--admin-listen=:{}", settings.admin_port),
            // The sidecar makes this folder itself, since only a folder's owner can close it to others.
            format!("--state-dir={}", layout.path("state/private")),
            format!("--publish-dir={}", layout.path("published")),
            format!("--service-account-dir={}", layout.token_dir()),
        ];
        let tuning = &settings.tuning;
        args.extend(tuning.strategy.map(|it| format!("--strategy={it}")));
        args.extend(
            tuning
                .rules
                .iter()
                .flatten()
                .map(|it| format!("--rule={it}")),
        );
        args.extend(tuning.rescue.iter().map(|it| format!("--rescue={it}")));
        // The sidecar's image may be an older one, which knows only the first of these flags.
        match tuning.cache_wait {
            Some(Waiting::Never) => args.push("--no-cache-wait".into()),
            Some(Waiting::Always) => args.push("--cache-wait=always".into()),
            Some(Waiting::Earned) | None => {}
        }
        args.extend((tuning.log_level).map(|it| format!("--log-level={it}").to_lowercase()));
        args.extend(
            settings
                .log_format
                .iter()
                .map(|it| format!("--log-format={it}")),
        );
        for (port, file) in settings.proxy_ports().skip(1).zip(&self.model.kubeconfigs) {
            let file = file.original(layout);
            args.push(format!("--extra-kubeconfig=127.0.0.1:{port}={file}"));
        }
        args
    }

    fn add_environment(&self, container: &mut Value) {
        let Self { settings, .. } = self;
        let mut variables = env::route(self.model.container, settings.upstream_proxy);
        let sources = &self.model.container.value["envFrom"];
        // `envFrom` may hold the API address, so the sidecar gets it too. A KUBECONFIG from there
        // is blanked.
        if !items(sources).is_empty() {
            container["envFrom"] = sources.clone();
            variables.push(env::variable("KUBECONFIG", ""));
            variables.extend(env::no_proxy().filter(|_| !settings.upstream_proxy));
        }
        // These are variables because an older image would refuse them as flags.
        let file = self.layout.path("annotations/all");
        variables.push(env::variable("RESTATUS_ANNOTATIONS", &file));
        let defaults = settings.overridden_defaults().join(",");
        if !defaults.is_empty() {
            variables.push(env::variable("RESTATUS_ANNOTATION_DEFAULT", &defaults));
        }
        if let Stage::Admission = self.stage {
            variables.push(self.injector.stamp(self.namespace));
        }
        container["env"] = variables.into();
    }

    fn wait_command(&self) -> Vec<String> {
        let port = format!("--port={}", self.settings.admin_port);
        let mut command = vec![BINARY.into(), "wait".into(), port];
        // The ServiceAccount in the cluster has the last word on automounting. If it says no, the
        // sidecar lacks the usual mount, and no container starts with the token that we projected.
        if self.model.token == TokenMount::Promised
            && self.pod["spec"]["automountServiceAccountToken"] != true
        {
            command.push(format!("--automounted={}/token", token::STANDARD_DIR));
        }
        command
    }

    fn security_context(&self) -> Value {
        let mut context = json!({
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        });
        if self.needs_seccomp_profile() {
            context["seccompProfile"] = json!({"type": "RuntimeDefault"});
        }
        // Otherwise no runAsUser: OpenShift assigns one, and the image's own is not root.
        let reader = self.model.token.reader(self.pod);
        if let Some(user) = reader {
            context["runAsUser"] = user.into();
        }
        // The sidecar inherits a pod's UID, and the kubelet would refuse to start it as 0.
        let is_root = reader.is_none() && self.pod["spec"]["securityContext"]["runAsUser"] == 0;
        context["runAsNonRoot"] = (!is_root).into();
        context
    }

    /// OpenShift's `anyuid` refuses any profile, and Pod Security's `restricted` demands one. So the
    /// sidecar has one where the pod has, but not a Localhost one that was made for another program.
    fn needs_seccomp_profile(&self) -> bool {
        fn profile(owner: &Value) -> &str {
            text(&owner["securityContext"]["seccompProfile"]["type"])
        }
        let is_confined = |owner| matches!(profile(owner), "RuntimeDefault" | "Localhost");
        profile(&self.pod["spec"]) == "Localhost"
            || pod::containers(self.pod).any(|container| is_confined(container.value))
    }

    fn mounts(&self) -> Vec<Value> {
        let Self { layout, model, .. } = self;
        let writable = |part| json!({"name": layout.volume(part), "mountPath": layout.path(part)});
        let token = model.token.mount(layout, &layout.token_dir());
        let annotations = read_only(
            &layout.volume("annotations"),
            "",
            &layout.path("annotations"),
        );
        let mut mounts = vec![writable("state"), writable("published"), token, annotations];
        mounts.extend(kubeconfigs::sidecar_mounts(
            self.pod,
            model.container,
            &model.kubeconfigs,
            layout,
        ));
        mounts
    }
}
