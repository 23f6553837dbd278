//! Seeded JUnit reports shaped like a Vulkan conformance run: 1% fail and 30% are skipped, at random,
//! which is the worst case for compression.

use fastrand::Rng;
use std::fmt::Write;

const GROUPS: &str = "api pipeline image texture glsl spirv_assembly binding_model renderpass2 synchronization2 \
    subgroups robustness ray_tracing memory_model transform_feedback compute draw";
const TOPICS: &str = "monolithic fast_linked copy_and_blit sampler multisample load_store filtering arithmetic \
    builtin instruction dedicated_alloc suballocation shader_access atomic_ops dynamic_state blend stencil swizzle \
    mutable clearing";
const SHAPES: &str = "1d 1d_array 2d 2d_array 3d cube cube_array buffer";
const CHANNELS: &str = "r8 r8g8 r8g8b8a8 b8g8r8a8 r16 r16g16 r16g16b16a16 r32 r32g32 a2b10g10r10";
const NUMBERS: &str = "unorm snorm uint sint sfloat";
const MODES: &str = "nearest linear optimal general clamp_to_edge repeat mirrored cubic";
const STAGES: &str = "vert frag comp geom tesc tese mesh rgen";
const EXTENSIONS: &str = "EXT_mesh_shader KHR_ray_query EXT_shader_object EXT_filter_cubic KHR_maintenance5";

/// How many tests break, and how many are fixed, between seed 0 and any other.
pub const FLIPS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Pass,
    Fail,
    Skip,
}

struct Case {
    class: String,
    name: String,
    status: Status,
    seconds: f64,
    skip_reason: usize,
}

pub struct Suite(Vec<Case>);

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn log_normal(random: &mut Rng, mean: f64, deviation: f64) -> f64 {
    let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
    (mean + deviation * normal).exp()
}

fn some_of(random: &mut Rng, mut all: Vec<String>, most: usize) -> Vec<String> {
    random.shuffle(&mut all);
    all.truncate(random.usize(1..=most));
    all.sort();
    all
}

fn product(left: &[String], joint: char, right: &[String]) -> Vec<String> {
    left.iter().flat_map(|a| right.iter().map(move |b| format!("{a}{joint}{b}"))).collect()
}

/// One of four kinds of message, with numbers that differ by `seed`.
pub fn failure(test: usize, seed: u64) -> String {
    let mut random = Rng::with_seed(test as u64);
    let kind = random.u8(..4);
    random.seed(test as u64 ^ seed << 32);
    let (a, b, c, d) = (random.u32(..4096), random.u8(..), random.u32(..), random.u32(..));
    match kind {
        0 => format!("Image comparison failed: max difference = ({a}, {b}, 0, 0), threshold = (1, 1, 1, 1)"),
        1 => format!("Result mismatch at index {a}: expected 0x{c:08x}, got 0x{d:08x}"),
        2 => format!(
            "vk.waitForFences(device, 1u, &amp;fence, VK_TRUE, ~0ull): VK_ERROR_OUT_OF_HOST_MEMORY at vkCmdUtil.cpp:{a}"
        ),
        _ => format!("NMSE = 0.{c:010} &gt; 0.000500000"),
    }
}

/// A message of the size that real harnesses give: a failure among the lines of cases that held, in another order each time.
pub fn long_log(test: usize, seed: u64) -> String {
    let (mut random, topics, numbers) = (Rng::with_seed(test as u64 ^ seed << 32), words(TOPICS), words(NUMBERS));
    let mut log = failure(test, seed);
    while log.len() < 16 << 10 {
        let (topic, number) = (&topics[random.usize(..topics.len())], &numbers[random.usize(..numbers.len())]);
        let (rows, time) = (random.u16(..), random.f64());
        _ = write!(
            log,
            "\n  {topic}(type={number},ne=[{rows},4,1,1]): dispatched to queue {} in {time:.4} ms",
            random.u8(..4)
        );
    }
    log
}

impl Suite {
    pub fn new(size: usize) -> Self {
        let (random, mut cases) = (&mut Rng::with_seed(0), Vec::new());
        let (groups, topics) = (words(GROUPS), words(TOPICS));
        for group in 0.. {
            let [first, second] = [(); 2].map(|()| &topics[random.usize(..topics.len())]);
            let head = format!("dEQP-VK.{}.{first}.{second}_{group}", groups[group * 7 / 40 % groups.len()]);
            let formats = some_of(random, product(&words(CHANNELS), '_', &words(NUMBERS)), 24);
            let names = product(&some_of(random, words(MODES), 5), '_', &some_of(random, words(STAGES), 6));
            for class in product(&some_of(random, words(SHAPES), 5), '.', &formats) {
                let (level, skip_reason) = (log_normal(random, -4.6, 1.3), random.usize(..8));
                for name in &names {
                    let (status, seconds) = match random.f64() {
                        ..0.01 => (Status::Fail, level * log_normal(random, 0.0, 0.4)),
                        ..0.31 => (Status::Skip, 0.0002),
                        _ => (Status::Pass, level * log_normal(random, 0.0, 0.4)),
                    };
                    cases.push(Case {
                        class: format!("{head}.{class}"),
                        name: name.clone(),
                        status,
                        seconds,
                        skip_reason,
                    });
                }
            }
            if cases.len() >= size {
                break;
            }
        }
        cases.truncate(size);
        Self(cases)
    }

    pub fn name_of(&self, test: usize) -> String {
        let case = &self.0[test];
        format!("{}.{}", case.class, case.name)
    }

    /// Patterns of the three kinds that people write, each for a few tests.
    pub fn patterns(&self, count: usize) -> Vec<String> {
        let pattern = |(at, case): (usize, &Case)| match at % 3 {
            0 => format!("{}.*", case.class),
            1 => format!("*{}.{}", case.class.trim_start_matches("dEQP-VK"), case.name),
            _ => format!("{}.*_????", case.class),
        };
        self.0.iter().step_by(self.0.len() / count).enumerate().map(pattern).collect()
    }

    /// Every test passes, but for those that `message` gives one for.
    pub fn failing(&self, message: impl Fn(usize) -> Option<String>) -> String {
        let mut xml = "<testsuite name=\"dEQP-VK\">\n".to_owned();
        for (test, Case { class, name, seconds, .. }) in self.0.iter().enumerate() {
            _ = write!(xml, r#"  <testcase classname="{class}" name="{name}" time="{seconds:.6}""#);
            _ = match message(test) {
                Some(message) => writeln!(xml, "><failure>{message}</failure></testcase>"),
                None => writeln!(xml, "/>"),
            };
        }
        xml + "</testsuite>\n"
    }

    fn statuses(&self, seed: u64) -> Vec<Status> {
        let (mut statuses, mut random): (Vec<Status>, _) =
            (self.0.iter().map(|case| case.status).collect(), Rng::with_seed(seed));
        for (from, to) in [(Status::Fail, Status::Pass), (Status::Pass, Status::Fail)].into_iter().filter(|_| seed > 0)
        {
            let candidates = (0..self.0.len()).filter(|test| self.0[*test].status == from);
            random.choose_multiple(candidates, FLIPS).into_iter().for_each(|test| statuses[test] = to);
        }
        statuses
    }

    /// Every duration is jittered by 10%. A parallel runner's report is `shuffled`.
    pub fn junit(&self, seed: u64, shuffled: bool) -> String {
        let (statuses, random) = (self.statuses(seed), &mut Rng::with_seed(!seed));
        let places = [112, 486, 913].map(|line| format!("Format not supported at vktImageTestsUtil.cpp:{line}"));
        let lacks =
            words(EXTENSIONS).into_iter().map(|name| format!("VK_{name} is not supported at vktTestCase.cpp:1180"));
        let reasons: Vec<String> = places.into_iter().chain(lacks).collect();
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        if shuffled {
            random.shuffle(&mut order);
        }
        let [failures, skipped] =
            [Status::Fail, Status::Skip].map(|wanted| statuses.iter().filter(|it| **it == wanted).count());
        let counts = format!(r#"tests="{}" failures="{failures}" errors="0" skipped="{skipped}""#, order.len());
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n\
             <testsuite name=\"dEQP-VK\" {counts} timestamp=\"2026-01-01T00:00:00\">\n"
        );
        for test in order {
            let Case { class, name, seconds, skip_reason, .. } = &self.0[test];
            let seconds = seconds * log_normal(random, 0.0, 0.1);
            _ = write!(xml, r#"  <testcase classname="{class}" name="{name}" time="{seconds:.6}""#);
            _ = match statuses[test] {
                Status::Pass => writeln!(xml, "/>"),
                Status::Skip => writeln!(xml, r#"><skipped message="{}"/></testcase>"#, reasons[*skip_reason]),
                Status::Fail => writeln!(
                    xml,
                    "><failure type=\"Fail\" message=\"{0}\">Test case '{class}.{name}'..\n  \
                     Rendering 256x256 reference image\n  Fail ({0})</failure></testcase>",
                    failure(test, 0)
                ),
            };
        }
        xml + "</testsuite>\n</testsuites>\n"
    }
}
