import io.fabric8.kubernetes.api.model.Condition;
import io.fabric8.kubernetes.api.model.ConditionBuilder;
import io.fabric8.kubernetes.api.model.Service;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import io.fabric8.kubernetes.client.Watch;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Instant;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;

/** The fabric8 probe that tests/clients/doc.go describes. */
public final class Probe {
  private static final String EDIT = "{\"spec\":{\"selector\":{\"edited\":\"yes\"}}}";

  private Probe() {}

  public static void main(String[] args) {
    probe(args[0] + "-default");
    System.setProperty(Config.KUBERNETES_AUTH_TRYKUBECONFIG_SYSTEM_PROPERTY, "false");
    probe(args[0] + "-in-cluster");
  }

  private static void probe(String name) {
    try (KubernetesClient client = new KubernetesClientBuilder().build()) {
      var byName = client.services().withField("metadata.name", name);
      var list = byName.list();
      Service stale = list.getItems().get(0);

      FirstEvent event = new FirstEvent();
      Watch watch = byName.withResourceVersion(list.getMetadata().getResourceVersion()).watch(event);
      client.services().withName(name).patch(PatchContext.of(PatchType.JSON_MERGE), EDIT);
      Watcher.Action action = event.action.join();
      watch.close();

      stale.getStatus().setConditions(List.of(condition("Probed", "False")));
      Service held = stale;
      var line = new StringJoiner(" ").add(stale.getMetadata().getName()).add(action.toString());
      try {
        held = client.resource(held).updateStatus();
        line.add("200");
        held.getStatus().getConditions().get(0).setStatus("True");
        held.getStatus().getConditions().add(condition("Confirmed", "True"));
        held = client.resource(held).updateStatus();
        line.add("200");
      } catch (KubernetesClientException refusal) {
        line.add(String.valueOf(refusal.getCode()));
      }
      System.out.println(line.add(held.getMetadata().getResourceVersion()));
    }
  }

  private static Condition condition(String type, String status) {
    return new ConditionBuilder()
        .withType(type)
        .withStatus(status)
        .withReason("Probed")
        .withLastTransitionTime(Instant.now().toString())
        .build();
  }

  private static final class FirstEvent implements Watcher<Service> {
    final CompletableFuture<Action> action = new CompletableFuture<>();

    @Override
    public void eventReceived(Action received, Service service) {
      action.complete(received);
    }

    @Override
    public void onClose(WatcherException cause) {
      action.completeExceptionally(cause);
    }
  }
}
