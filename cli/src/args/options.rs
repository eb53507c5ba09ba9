//! The groups of options that several commands share, and the settings that they stand for.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use lunatik::{Allow, Budgets, ClockKind, Dialect, LoadOptions, Settings, Source, Tier, Timing};

use super::values::{budget, lua_memory, one_of, positive_duration, script_memory};

const DIALECTS: &[(&str, &str, Dialect)] = &[
    ("mono", "Second Life's today", Dialect::Mono),
    ("lso", "The original compiler's and engine's, bugs and all", Dialect::Lso),
];
const TIERS: &[(&str, &str, Tier)] = &[
    ("auto", "Interpret, and compile what becomes hot", Tier::Auto),
    ("interpreter", "Never compile", Tier::Interpreter),
    ("native", "Compile each image before it runs", Tier::Native),
];
const GRANTS: &[(&str, &str, Allow)] = &[
    ("io", "Files", Allow { io: true, net: false }),
    ("net", "The network", Allow { io: false, net: true }),
];
pub const CLOCKS: &[(&str, &str, ClockKind)] = &[
    ("real", "Timers and sleeps take as long as they say", ClockKind::Real),
    ("virtual", "Every wait is skipped; --for counts in the scripts' time", ClockKind::Virtual),
];
const TIMINGS: &[(&str, &str, Timing)] = &[
    ("immediate", "A handler starts as soon as there is an event", Timing::Immediate),
    ("grid", "A script starts one handler in each 1/45 s, and what it rezzes starts 2 s late", Timing::Grid),
];

// What brings out races between scripts.
#[derive(Args)]
pub struct Races {
    /// When scripts start their handlers
    #[arg(long, value_parser = one_of(TIMINGS), default_value = "immediate")]
    pub timing: Timing,
    /// Run scripts that become ready together in an order that is drawn from --seed
    #[arg(long)]
    pub shuffle: bool,
}

// What glue may use beyond its fence.
#[derive(Args)]
pub struct Grants {
    /// Open these to glue, such as io,net
    #[arg(long, value_parser = one_of(GRANTS), value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Allow>,
}

impl Grants {
    pub fn allow(&self) -> Allow {
        self.allow.iter().copied().fold(Allow::default(), Allow::with)
    }
}

// How LSL source is compiled.
#[derive(Args)]
pub struct Language {
    /// Whose behaviour source gets
    #[arg(long, value_parser = one_of(DIALECTS), default_value = "mono")]
    dialect: Dialect,
    /// A folder in which #include looks
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
    /// A macro; its value is 1 unless given
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Declare the commonest functions of OpenSimulator, such as osMessageObject
    #[arg(long)]
    ossl: bool,
}

impl Language {
    /// The glue that these options stand for, and then the files.
    pub fn sources(&self, paths: &[PathBuf]) -> lunatik::Result<Vec<Source>> {
        let ossl = self.ossl.then(|| Ok(Source::new("world-ossl.lua", "require 'world.ossl'")));
        ossl.into_iter().chain(paths.iter().map(|path| Source::read(path))).collect()
    }
}

// How LSL source is compiled outside any state.
#[derive(Args)]
pub struct Offline {
    /// Lua glue to run first, for the builtins, constants and events that it declares
    #[arg(long, value_name = "FILE")]
    pub glue: Vec<PathBuf>,
    #[command(flatten)]
    pub language: Language,
}

impl From<Language> for lunatik::Language {
    fn from(Language { dialect, include_folders, defines, .. }: Language) -> Self {
        let split = |define: &String| {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            (name.into(), value.into())
        };
        Self { dialect, include_folders, defines: defines.iter().map(split).collect() }
    }
}

impl From<Language> for LoadOptions {
    fn from(language: Language) -> Self {
        Self { language: language.into(), ..Self::default() }
    }
}

// How scripts and glue are run.
#[derive(Args)]
pub struct Engine {
    /// What runs the scripts
    #[arg(long, value_parser = one_of(TIERS), default_value = "auto")]
    tier: Tier,
    /// Each script's memory limit, such as 65536, 64K or 16M [default: 64K]
    #[arg(long, value_name = "SIZE", value_parser = script_memory)]
    memory: Option<u32>,
    /// Each state's limit on Lua's memory [default: 64M]
    #[arg(long, value_name = "SIZE", value_parser = lua_memory)]
    lua_memory: Option<usize>,
    /// The real memory of all states [default: half of what the process may have; a quarter in a durable daemon]
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    budget: Option<usize>,
    /// The real memory of each state [default: three quarters of --budget]
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    state_budget: Option<usize>,
    /// The real memory of an object's scripts, with all that it rezzes or copies [default: 256 times --memory, and at least 16M]
    #[arg(long, value_name = "SIZE", value_parser = budget)]
    object_budget: Option<usize>,
    /// How long Lua may run each time it is entered [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    lua_time: Option<Duration>,
    /// Make randomness repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    cache: Cache,
}

// Where HTTP may reach, and be reached, once the network is allowed.
#[derive(Args)]
struct Network {
    /// Let HTTP requests reach this host although it is local or private. May be repeated
    #[arg(long, value_name = "NAME[:PORT]")]
    allow_host: Vec<lunatik::AllowedHost>,
    /// Take HTTP requests at this address and port
    #[arg(long, value_name = "ADDR", default_value_t = lunatik::NetworkSettings::default().listen)]
    listen: std::net::SocketAddr,
    /// Begin scripts' URLs with this, if clients come by another name or through a proxy
    #[arg(long, value_name = "URL")]
    public_url: Option<lunatik::PublicUrl>,
}

// Where native code is kept between runs.
#[derive(Args)]
pub struct Cache {
    /// The folder that keeps native code between runs [default: $LUNATIK_CACHE, else ~/.cache/lunatik]
    #[arg(long, value_name = "DIR", overrides_with = "no_cache")]
    cache: Option<PathBuf>,
    /// Neither read nor write that folder
    #[arg(long)]
    no_cache: bool,
}

impl Cache {
    pub fn folder(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(lunatik::default_cache_folder).filter(|_| !self.no_cache)
    }
}

impl Engine {
    pub fn settings(&self, workers: usize) -> Settings {
        let default = Settings::default();
        Settings {
            workers,
            tier: self.tier,
            // Without workers, the command is a run of its own that nobody else waits for.
            compile_in_place: workers == 0,
            script_memory: self.memory.unwrap_or(default.script_memory),
            lua_memory: self.lua_memory.unwrap_or(default.lua_memory),
            lua_time: self.lua_time.unwrap_or(default.lua_time),
            budgets: Budgets { host: self.budget, state: self.state_budget, object: self.object_budget },
            seed: self.seed,
            allow: self.grants.allow(),
            network: lunatik::NetworkSettings {
                allowed_hosts: self.network.allow_host.clone(),
                listen: self.network.listen,
                public_url: self.network.public_url.clone(),
            },
            cache: self.cache.folder(),
            world: true,
            ..default
        }
    }
}
