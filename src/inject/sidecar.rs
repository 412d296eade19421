//! The sidecar container, its volumes, and where they are mounted.

use serde_json::{Value, json};

use super::{
    ADMIN_PORT_NAME, Plan, env, kubeconfigs,
    pod::items,
    token::{self, Token},
};

/// Where the image has the program.
pub(super) const BINARY: &str = "/restatus";

/// Names and paths, all derived from the sidecar's name. A path means the same in every container.
pub(super) struct Layout {
    pub name: String,
    pub root: String,
}

impl Layout {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            root: format!("/var/run/{name}"),
        }
    }

    pub fn volume_names(&self) -> [String; 3] {
        ["state", "published", "token"].map(|part| self.volume(part))
    }

    pub fn token_volume(&self) -> String {
        self.volume("token")
    }

    pub fn token_dir(&self) -> String {
        self.path("token")
    }

    pub fn kubeconfig(&self) -> String {
        self.path("published/kubeconfig")
    }

    pub fn originals_dir(&self, number: usize) -> String {
        self.path(&format!("originals/{number}"))
    }

    pub fn published_mount(&self) -> Value {
        self.overlay("", &self.path("published"))
    }

    /// Mounts a part of what the sidecar publishes at `path`.
    pub fn overlay(&self, part: &str, path: &str) -> Value {
        read_only(&self.volume("published"), part, path)
    }

    fn volume(&self, part: &str) -> String {
        format!("{}-{part}", self.name)
    }

    fn path(&self, part: &str) -> String {
        format!("{}/{part}", self.root)
    }
}

pub(super) fn read_only(volume: &str, sub_path: &str, path: &str) -> Value {
    let mut mount = json!({"name": volume, "mountPath": path, "readOnly": true});
    if !sub_path.is_empty() {
        mount["subPath"] = sub_path.into();
    }
    mount
}

impl Plan<'_> {
    pub(super) fn sidecar(&self) -> Value {
        let admin_port = self.settings.admin_port;
        let mut container = json!({"name": self.layout.name, "image": self.injector.image});
        if let Some(policy) = &self.injector.image_pull_policy {
            container["imagePullPolicy"] = policy.as_str().into();
        }
        container["restartPolicy"] = "Always".into();
        container["args"] = self.args().into();
        self.add_environment(&mut container);
        container["ports"] = json!([{"name": ADMIN_PORT_NAME, "containerPort": admin_port}]);
        // The kubelet starts the next container when this hook returns; a startup probe takes a second or more.
        container["lifecycle"] = json!({"postStart": {"exec": {"command": self.wait_command()}}});
        container["livenessProbe"] = json!({
            "httpGet": {"path": "/healthz", "port": admin_port},
            "timeoutSeconds": 5,
        });
        container["resources"] = self.resources.clone();
        container["securityContext"] = self.security_context();
        container["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
        container["volumeMounts"] = self.mounts().into();
        container
    }

    pub(super) fn volumes(&self) -> Vec<Value> {
        // In memory, the CA's key stays off the node's disk, and the cluster autoscaler does not
        // count the pod as one with local storage.
        let scratch =
            |part| json!({"name": self.layout.volume(part), "emptyDir": {"medium": "Memory"}});
        let mut volumes = vec![scratch("state"), scratch("published")];
        if self.model.token == Token::Promised {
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
            // A folder of its own making, since only an owner can close one to others.
            format!("--state-dir={}", layout.path("state/private")),
            format!("--publish-dir={}", layout.path("published")),
            format!("--service-account-dir={}", layout.token_dir()),
        ];
        args.extend(
            settings
                .strategy
                .iter()
                .map(|it| format!("--strategy={it}")),
        );
        args.extend(settings.rules.iter().map(|it| format!("--rule={it}")));
        args.extend(settings.rescue.iter().map(|it| format!("--rescue={it}")));
        args.extend((!settings.cache_wait).then(|| "--no-cache-wait".into()));
        for (port, file) in settings.proxy_ports().skip(1).zip(&self.model.kubeconfigs) {
            let file = file.original(layout);
            args.push(format!("--extra-kubeconfig=127.0.0.1:{port}={file}"));
        }
        args
    }

    fn add_environment(&self, container: &mut Value) {
        let mut variables = env::route(self.model.container);
        let sources = &self.model.container.value["envFrom"];
        // The route may lie in there unseen. So may a KUBECONFIG, which is not the pod's cluster.
        if !items(sources).is_empty() {
            container["envFrom"] = sources.clone();
            variables.push(env::variable("KUBECONFIG", ""));
        }
        if !variables.is_empty() {
            container["env"] = variables.into();
        }
    }

    fn wait_command(&self) -> Vec<String> {
        let port = format!("--port={}", self.settings.admin_port);
        let mut command = vec![BINARY.into(), "wait".into(), port];
        // The ServiceAccount in the cluster has the last word on automounting. If it says no, the
        // sidecar lacks the usual mount, and no container starts with the token that we projected.
        if self.model.token == Token::Promised
            && self.pod["spec"]["automountServiceAccountToken"] != true
        {
            command.push(format!("--automounted={}/token", token::STANDARD_DIR));
        }
        command
    }

    fn security_context(&self) -> Value {
        // No runAsUser: OpenShift assigns one, and the image's own is not root.
        let mut context = json!({
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        // The sidecar inherits a pod's UID, and the kubelet would refuse to start it as 0.
        context["runAsNonRoot"] = (self.pod["spec"]["securityContext"]["runAsUser"] != 0).into();
        context
    }

    fn mounts(&self) -> Vec<Value> {
        let Self { layout, model, .. } = self;
        let writable = |part| json!({"name": layout.volume(part), "mountPath": layout.path(part)});
        let token = model.token.mount(layout, &layout.token_dir());
        let mut mounts = vec![writable("state"), writable("published"), token];
        mounts.extend(kubeconfigs::sidecar_mounts(
            self.pod,
            model.container,
            &model.kubeconfigs,
            layout,
        ));
        mounts
    }
}
