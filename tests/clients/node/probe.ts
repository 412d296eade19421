// The Node.js probe that tests/clients/doc.go describes.
import {
  ApiException,
  CoreV1Api,
  KubeConfig,
  PatchStrategy,
  setHeaderOptions,
  type V1Condition,
  Watch,
} from "@kubernetes/client-node";

async function probe(config: KubeConfig, name: string): Promise<void> {
  const api = config.makeApiClient(CoreV1Api);
  const namespace = config.getContextObject(config.getCurrentContext())?.namespace ?? "default";
  const fieldSelector = `metadata.name=${name}`;
  const list = await api.listNamespacedService({ namespace, fieldSelector });
  const stale = list.items[0];

  const first = Promise.withResolvers<string>();
  const watch = await new Watch(config).watch(
    `/api/v1/namespaces/${namespace}/services`,
    { fieldSelector, resourceVersion: list.metadata?.resourceVersion },
    first.resolve,
    first.reject,
  );
  await api.patchNamespacedService(
    { name, namespace, body: { spec: { selector: { edited: "yes" } } } },
    setHeaderOptions("Content-Type", PatchStrategy.MergePatch),
  );
  const event = await first.promise;
  watch.abort();

  stale.status = { conditions: [condition("Probed", "False")] };
  let held = stale;
  const codes: number[] = [];
  try {
    held = await api.replaceNamespacedServiceStatus({ name, namespace, body: held });
    codes.push(200);
    const conditions = held.status?.conditions ?? [];
    conditions[0].status = "True";
    conditions.push(condition("Confirmed", "True"));
    held = await api.replaceNamespacedServiceStatus({ name, namespace, body: held });
    codes.push(200);
  } catch (error) {
    if (!(error instanceof ApiException)) throw error;
    codes.push(error.code);
  }
  console.log([stale.metadata?.name, event, ...codes, held.metadata?.resourceVersion].join(" "));
}

function condition(type: string, status: string): V1Condition {
  return { type, status, reason: "Probed", message: "", lastTransitionTime: new Date() };
}

const discovered = new KubeConfig();
discovered.loadFromDefault();
await probe(discovered, `${process.argv[2]}-default`);

const inCluster = new KubeConfig();
inCluster.loadFromCluster();
await probe(inCluster, `${process.argv[2]}-in-cluster`);
