//! Which answers are held, for controllers with different habits.

use tokio::time::sleep;

use super::*;

/// What the API server takes for a write.
const TRIP: Duration = Duration::from_millis(4);
/// Every object starts at a version below this one, from which the watch begins.
const LISTED: u64 = 100_000;

/// A controller under `always` with one watch, whose events come with their writes' answers.
struct Controller {
    registry: Arc<CacheWait>,
    watch: Tracker,
    versions: HashMap<u64, u64>,
    last: HashMap<u64, Option<LastAnswer>>,
    revision: u64,
}

impl Controller {
    fn new() -> Self {
        let registry = Arc::default();
        Self {
            watch: open(&registry, PODS, &format!("resourceVersion={LISTED}")).unwrap(),
            registry,
            versions: HashMap::new(),
            last: HashMap::new(),
            revision: LISTED,
        }
    }

    /// A controller that has used up its allowance on a backlog.
    async fn busy() -> Self {
        let mut controller = Self::new();
        controller.work_through(1000..1100).await;
        controller
    }

    /// Someone stores a new version. It returns the one before.
    fn store(&mut self, object: u64) -> u64 {
        self.revision += 1;
        self.watch
            .forwarded(&event("MODIFIED", self.revision), |_, _| {});
        (self.versions.insert(object, self.revision)).unwrap_or(object + 1)
    }

    async fn write(&mut self, object: u64) -> Duration {
        let arrived = Instant::now();
        sleep(TRIP).await;
        let made_from = self.store(object);
        (self.answer(object, arrived, made_from, After::StatusWrite)).await
    }

    /// A write from the object's first version, which is refused.
    async fn collide(&mut self, object: u64, arrived: Instant) {
        sleep(TRIP).await;
        (self.answer(object, arrived, object + 1, After::StaleRead)).await;
    }

    async fn answer(&mut self, object: u64, arrived: Instant, from: u64, after: After) -> Duration {
        let answer = Outgoing {
            caller: 0,
            needs_no_term: true,
            arrived,
            made_from: Some(from),
            shows: &pod(self.versions[&object]),
            after,
        };
        timed(&self.registry, answer, self.last.entry(object).or_default()).await
    }

    /// Writes each object once, and returns how long the answers were held in all.
    async fn work_through(&mut self, objects: impl IntoIterator<Item = u64>) -> Duration {
        let mut held = Duration::ZERO;
        for object in objects {
            held += self.write(object).await;
        }
        held
    }
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_held_only_for_the_reserve_in_whatever_order_it_is_written() {
    let orders: [fn(u64) -> u64; 4] = [|n| n, |n| n / 2, |n| n % 20, |_| 0];
    for (index, order) in orders.into_iter().enumerate() {
        let held = Controller::new().work_through((0..2000).map(order)).await;
        assert!(held.as_millis().abs_diff(100) < 5, "{index}: {held:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_backlog_with_outside_work_is_held_for_a_twentieth_of_that_work() {
    let (mut controller, mut held) = (Controller::busy().await, Duration::ZERO);
    for object in 0..500 {
        sleep(Duration::from_millis(20)).await;
        held += controller.write(object).await;
    }
    assert!(held.as_millis().abs_diff(500) < 10, "{held:?}");
}

#[tokio::test(start_paused = true)]
async fn a_quiet_controller_always_waits_even_after_a_backlog() {
    let mut controller = Controller::busy().await;
    for _ in 0..3 {
        sleep(Duration::from_secs(60)).await;
        assert_eq!(controller.work_through(0..10).await, 10 * margin(5));
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_controller_waits_for_an_object_that_someone_has_just_changed() {
    let mut controller = Controller::busy().await;
    controller.store(1);
    controller.store(2);
    assert_eq!(controller.work_through([1, 1]).await, 2 * margin(5));
    assert_eq!(controller.write(3).await, Duration::ZERO);
    controller.work_through(2000..2100).await;
    assert_eq!(controller.work_through([1, 2]).await, Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_after_a_skipped_wait_buys_waits_and_no_margin() {
    let mut controller = Controller::busy().await;
    assert_eq!(controller.write(1).await, Duration::ZERO);
    controller.collide(1, Instant::now()).await;
    assert_eq!(controller.write(2).await, margin(5));
    let held = controller.work_through(2000..3000).await;
    assert!(held.as_millis().abs_diff(250) < 10, "{held:?}");
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_after_a_full_wait_doubles_the_margin_and_buys_no_waits() {
    let mut controller = Controller::new();
    controller.write(1).await;
    for _ in 0..3 {
        controller.collide(1, Instant::now()).await;
    }
    assert_eq!(controller.write(2).await, margin(40));
    let held = controller.work_through(2000..3000).await;
    assert!(held.as_millis() < 100, "{held:?}");
}

#[tokio::test(start_paused = true)]
async fn loops_that_overlap_change_neither_the_margin_nor_the_allowance() {
    for (mut controller, expected) in [
        (Controller::new(), margin(5)),
        (Controller::busy().await, Duration::ZERO),
    ] {
        let before_the_answer = Instant::now();
        controller.write(1).await;
        controller.collide(1, before_the_answer).await;
        assert_eq!(controller.write(2).await, expected);
    }

    let mut controller = Controller::new();
    controller.write(1).await;
    sleep(Duration::from_secs(2)).await;
    controller.collide(1, Instant::now()).await;
    assert_eq!(controller.write(2).await, margin(5), "a slow second loop");
}
