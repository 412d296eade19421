import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.ControllerConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.PrimaryUpdateAndCacheUtils;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** Gives each Ticket an ID once, and relies on the SDK to show that ID in the next reconcile. */
@ControllerConfiguration
public final class Tickets implements Reconciler<Tickets.Ticket> {
  /** Anything that a user may edit. */
  public record Spec(int seats) {}

  /** The ID stands for something that was allocated outside the cluster. */
  public record Status(String id) {}

  /** The custom resource. */
  @Group("operators.restatus.dev")
  @Version("v1")
  public static final class Ticket extends CustomResource<Spec, Status> implements Namespaced {}

  /** The Tickets whose ID has been acknowledged. This only serves to notice a stale reconcile. */
  private final Set<String> acknowledged = ConcurrentHashMap.newKeySet();

  /** Takes --kubeconfig and a path. */
  public static void main(String[] args) throws InterruptedException {
    System.setProperty("kubeconfig", args[1]);
    Operator operator = new Operator();
    operator.register(new Tickets());
    operator.start();
    System.out.println("The controller has started.");
    Thread.currentThread().join();
  }

  @Override
  @SuppressWarnings({"deprecation", "removal"})
  public UpdateControl<Ticket> reconcile(Ticket ticket, Context<Ticket> context) throws InterruptedException {
    String name = ticket.getMetadata().getName();
    if (ticket.getStatus() != null) {
      return UpdateControl.noUpdate();
    }
    if (acknowledged.contains(name)) {
      var note = new ConfigMapBuilder().withNewMetadata().withGenerateName("stale-").addToLabels("story", name).endMetadata();
      context.getClient().configMaps().inNamespace(ticket.getMetadata().getNamespace()).resource(note.build()).create();
    }
    // The allocation takes long enough for the user's edit to arrive meanwhile.
    Thread.sleep(250);
    Status status = new Status(UUID.randomUUID().toString());
    PrimaryUpdateAndCacheUtils.updateStatusAndCacheResource(ticket, context, copy -> {
      copy.setStatus(status);
      return copy;
    });
    acknowledged.add(name);
    return UpdateControl.noUpdate();
  }
}
