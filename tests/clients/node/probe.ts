// The Node.js probe that tests/clients/doc.go describes.
import {
  ApiException,
  CoreV1Api,
  KubeConfig,
  PatchStrategy,
  setHeaderOptions,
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
    { name, namespace, body: { metadata: { annotations: { edited: "yes" } } } },
    setHeaderOptions("Content-Type", PatchStrategy.MergePatch),
  );
  const event = await first.promise;
  watch.abort();

  stale.status = {
    conditions: [
      { type: "Probed", status: "True", reason: "Probed", message: "", lastTransitionTime: new Date() },
    ],
  };
  let code = 200;
  try {
    await api.replaceNamespacedServiceStatus({ name, namespace, body: stale });
  } catch (error) {
    if (!(error instanceof ApiException)) throw error;
    code = error.code;
  }
  console.log(`${stale.metadata?.name} ${event} ${code}`);
}

const discovered = new KubeConfig();
discovered.loadFromDefault();
await probe(discovered, `${process.argv[2]}-default`);

const inCluster = new KubeConfig();
inCluster.loadFromCluster();
await probe(inCluster, `${process.argv[2]}-in-cluster`);
