"""The Python probe that tests/clients/doc.go describes."""

import ssl
import sys
from datetime import UTC, datetime
from pathlib import Path

from kubernetes import client, config, watch

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def connect(settings: client.Configuration) -> client.CoreV1Api:
    connection = client.ApiClient(settings)
    if not settings.host.startswith("https://127.0.0.1:"):
        # Some clusters' own CAs fail Python's strict checks. The sidecar's must pass them.
        context = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        connection.rest_client.pool_manager.connection_pool_kw["ssl_context"] = context
    return client.CoreV1Api(connection)


def probe(api: client.CoreV1Api, name: str) -> None:
    namespace = (ACCOUNT / "namespace").read_text()
    by_name = f"metadata.name={name}"
    listed = api.list_namespaced_service(namespace, field_selector=by_name)
    stale = listed.items[0]

    # The stream only connects when it is first read, so the edit comes first.
    edit = {"spec": {"selector": {"edited": "yes"}}}
    api.patch_namespaced_service(name, namespace, edit)
    events = watch.Watch().stream(
        api.list_namespaced_service,
        namespace,
        field_selector=by_name,
        resource_version=listed.metadata.resource_version,
    )
    event = next(events)
    events.close()

    stale.status.conditions = [condition("Probed", "False")]
    held, codes = stale, []
    try:
        held = api.replace_namespaced_service_status(name, namespace, held)
        codes.append(200)
        held.status.conditions[0].status = "True"
        held.status.conditions.append(condition("Confirmed", "True"))
        held = api.replace_namespaced_service_status(name, namespace, held)
        codes.append(200)
    except client.ApiException as refusal:
        codes.append(refusal.status)
    print(stale.metadata.name, event["type"], *codes, held.metadata.resource_version)


def condition(name: str, status: str) -> client.V1Condition:
    return client.V1Condition(
        type=name,
        status=status,
        reason="Probed",
        message="",
        last_transition_time=datetime.now(UTC),
    )


def main() -> None:
    loaders = {"default": config.load_config, "in-cluster": config.load_incluster_config}
    for loader, load in loaders.items():
        settings = client.Configuration()
        load(client_configuration=settings)
        probe(connect(settings), f"{sys.argv[1]}-{loader}")


if __name__ == "__main__":
    main()
