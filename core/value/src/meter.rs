//! What the running script may still use: memory and fuel.
//!
//! The engine installs a script's meter on the thread while the script runs, so values account for
//! themselves wherever they grow or die. With none installed, nothing is counted.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::cache::{Cache, SMALLEST};
use crate::layout::Header;

/// Why memory was refused. Nothing was allocated or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// As wide as a handle, so that a result of either is returned in registers.
#[repr(u64)]
pub enum OutOfMemory {
    /// The script's memory limit does not allow it.
    Limit,
    /// The [cap](Balance::cap_growth) on its real memory does not, or the system has none to give.
    Host,
}

/// The result of whatever may allocate.
pub type Result<T> = std::result::Result<T, OutOfMemory>;

/// Real memory is counted in units of the smallest block, so that it fits in 32 bits.
const UNIT_BYTES: usize = SMALLEST;

/// A script's memory between runs.
#[derive(Clone, Copy, Debug)]
pub struct Balance {
    /// The memory limit less the texts and lists alive, in bytes.
    pub available: i64,
    held_units: u32,
    cap_units: u32,
}

impl Balance {
    /// With nothing held, and no cap.
    #[inline]
    pub fn new(available: i64) -> Self {
        Self { available, held_units: 0, cap_units: u32::MAX }
    }

    /// The bytes that are really allocated.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.held_units as usize * UNIT_BYTES
    }

    /// Lets those grow by so many bytes from now, or without bound.
    #[inline]
    pub fn cap_growth(&mut self, bytes: Option<usize>) {
        let units = bytes.and_then(|bytes| u32::try_from(bytes / UNIT_BYTES).ok());
        self.cap_units = self.held_units.saturating_add(units.unwrap_or(u32::MAX));
    }

    /// The same cap, with nothing held and that many bytes available.
    pub fn emptied(&self, available: i64) -> Self {
        Self { available, held_units: 0, ..*self }
    }

    /// Runs work that makes or drops the script's values, and needs no fuel.
    #[inline(always)]
    pub fn metered<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let meter = Meter::of(*self, 0);
        let result = meter.install(work);
        *self = meter.balance();
        result
    }
}

/// A script's allowance. Native code reads and writes it by offset.
#[repr(C)]
#[derive(Debug)]
pub struct Meter {
    /// The memory limit less the texts and lists alive, in bytes. Frames must fit in it too.
    pub available: Cell<i64>,
    /// Work left in this slice; about one unit for each simple operation.
    pub fuel: Cell<i32>,
    /// The fewest bytes that were available before anything was freed.
    least_available: Cell<i64>,
    held_units: Cell<u32>,
    cap_units: u32,
    /// Why it is exhausted.
    shortage: Cell<Option<OutOfMemory>>,
    /// While it is installed, that of its thread.
    cache: Cell<NonNull<Cache>>,
}

/// What an allocation needs of its thread. It is one variable, as to find each costs about a call.
pub(crate) struct Thread {
    meter: Cell<*const Meter>,
    pub cache: Cache,
}

impl Thread {
    /// The one that is installed.
    #[inline(always)]
    pub fn meter(&self) -> Option<&Meter> {
        // SAFETY: `install` borrows the meter for as long as its address is here.
        unsafe { self.meter.get().as_ref() }
    }
}

#[inline(always)]
pub(crate) fn with_thread<R>(work: impl FnOnce(&Thread) -> R) -> R {
    thread_local! {
        static THREAD: Thread = const { Thread { meter: Cell::new(ptr::null()), cache: Cache::new() } };
    }
    // SAFETY: it has no destructor, so it lasts as long as this thread. Inside `with`, `work` is not always inlined.
    work(unsafe { &*THREAD.with(ptr::from_ref) })
}

/// No object grows past this, even with no meter, so sizes fit the header's fields.
pub(crate) const LARGEST_OBJECT: usize = 1 << 30;
/// Debt stops here, far from overflow and from the value with which native code says "stopped".
const DEEPEST_DEBT: i64 = -(1 << 30);
const EXHAUSTED: i64 = -(1 << 60);
const GENEROUS_BYTES: usize = 32 * 1024;
/// Less working space than this is the thread's own, and is not asked for.
const SMALL_SCRATCH_BYTES: usize = 1 << 20;

impl Meter {
    /// A meter with that much memory and fuel.
    #[inline]
    pub fn new(available: i64, fuel: i32) -> Self {
        Self::of(Balance::new(available), fuel)
    }

    /// The meter of a script that has that balance.
    #[inline]
    pub fn of(Balance { available, held_units, cap_units }: Balance, fuel: i32) -> Self {
        Self {
            available: available.into(),
            fuel: fuel.into(),
            least_available: available.into(),
            held_units: held_units.into(),
            cap_units,
            shortage: None.into(),
            cache: Cell::new(NonNull::dangling()),
        }
    }

    /// The balance as it is now. An exhausted meter must be [revived](Self::revive) first.
    #[inline]
    pub fn balance(&self) -> Balance {
        Balance {
            available: self.available.get(),
            held_units: self.held_units.get(),
            cap_units: self.cap_units,
        }
    }

    /// The fewest bytes that have been available.
    #[inline]
    pub fn least_available(&self) -> i64 {
        self.least_available.get().min(self.available.get())
    }

    /// Makes more bytes available for a while. Whoever lends takes the bytes back from [`available`](Self::available).
    #[inline]
    pub fn lend(&self, bytes: u32) {
        self.least_available.set(self.least_available());
        self.available.update(|available| available + i64::from(bytes));
    }

    /// Pays for work whose size the script chose.
    #[inline]
    pub fn spend(&self, units: usize) {
        let left = i64::from(self.fuel.get()) - units.min(1 << 31) as i64;
        self.fuel.set(left.max(DEEPEST_DEBT) as i32);
    }

    /// Counts an object of `bytes` in a block of that `size`, unless it does not fit.
    #[inline(always)]
    pub(crate) fn admit(&self, bytes: usize, size: usize) -> Result<()> {
        let available = self.available.get() - bytes as i64;
        if available < 0 {
            return Err(OutOfMemory::Limit);
        }
        self.available.set(available);
        self.held_units.update(|units| units.wrapping_add((size / UNIT_BYTES) as u32));
        Ok(())
    }

    /// Undoes [`admit`](Self::admit). The count of blocks wraps, as a temporary meter may free what it did not count.
    #[inline(always)]
    pub(crate) fn discharge(&self, bytes: usize, size: usize) {
        if self.available.get() < self.least_available.get() {
            std::hint::cold_path();
            self.least_available.set(self.available.get());
        }
        self.available.update(|available| available + bytes as i64);
        self.held_units.update(|units| units.wrapping_sub((size / UNIT_BYTES) as u32));
    }

    /// Runs `work` with this meter installed.
    #[inline(always)]
    pub fn install<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(*const Meter);
        impl Drop for Restore {
            #[inline(always)]
            fn drop(&mut self) {
                with_thread(|thread| thread.meter.set(self.0));
            }
        }
        let _restore = with_thread(|thread| {
            self.cache.set(NonNull::from(&thread.cache));
            Restore(thread.meter.replace(self))
        });
        work()
    }

    /// Lends `work` the meter that is installed.
    ///
    /// # Panics
    /// If there is none.
    pub fn with_installed<R>(work: impl FnOnce(&Self) -> R) -> R {
        with_thread(|thread| work(thread.meter().expect("a meter is installed")))
    }

    /// Whether a value may take a larger block than it needs, to move less often. It may while its script holds little.
    #[inline(always)]
    pub(crate) fn can_spare(&self) -> bool {
        (self.held_units.get() as usize) < GENEROUS_BYTES / UNIT_BYTES
    }

    /// That of its thread.
    ///
    /// # Safety
    /// It is installed.
    #[inline(always)]
    pub(crate) unsafe fn cache(&self) -> &Cache {
        // SAFETY: the caller's promise.
        unsafe { self.cache.get().as_ref() }
    }

    /// A block from the thread's cache, if it has one and the script can be `charged` so many bytes.
    ///
    /// # Safety
    /// It is installed.
    #[inline(always)]
    pub(crate) unsafe fn take_block(&self, size: usize, charged: usize) -> Option<*mut Header> {
        // SAFETY: the caller's promise.
        let cache = unsafe { self.cache() };
        cache.take(size, || self.admit(charged, size).is_ok()).map(NonNull::as_ptr)
    }

    /// Says whether the thread's cache has taken a block. If so, the script has got so many bytes back.
    ///
    /// # Safety
    /// It is installed. The block has that size, and nothing refers to it any more.
    #[inline(always)]
    pub(crate) unsafe fn keep_block(&self, block: *mut Header, size: usize, refunded: usize) -> bool {
        // SAFETY: the caller's promise.
        let is_kept = unsafe { self.cache().keep(block, size) };
        if is_kept {
            self.discharge(refunded, size);
        }
        is_kept
    }

    /// Leaves the installed meter with no memory at all, so that the next check of it fails.
    #[cold]
    pub fn exhaust(why: OutOfMemory) {
        with_current((), |meter| {
            if meter.shortage.replace(Some(why)).is_none() {
                meter.available.set(meter.available.get() + EXHAUSTED);
            }
        });
    }

    /// Whether it has been exhausted.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.shortage.get().is_some()
    }

    /// Makes its true bytes available again, and says why it was exhausted, if it was.
    #[inline]
    pub fn revive(&self) -> Option<OutOfMemory> {
        self.shortage.take().inspect(|_| self.available.set(self.available.get() - EXHAUSTED))
    }
}

#[inline(always)]
pub(crate) fn with_current<R>(unmetered: R, work: impl FnOnce(&Meter) -> R) -> R {
    with_thread(|thread| thread.meter().map_or(unmetered, work))
}

/// Fails unless `bytes` more would fit: for work whose scratch space grows with its result.
#[inline]
pub fn ensure_available(bytes: usize) -> Result<()> {
    let fits = bytes <= LARGEST_OBJECT && with_current(true, |meter| meter.available.get() >= bytes as i64);
    if fits { Ok(()) } else { Err(OutOfMemory::Limit) }
}

/// Fails unless the host can spare that much working space, which is about to be allocated in ways that cannot
/// report failure.
#[inline]
pub fn ensure_scratch(bytes: usize) -> Result<()> {
    #[cold]
    fn probe(bytes: usize) -> Result<()> {
        ensure_under_cap(bytes)?;
        let mut trial = Vec::<u8>::new();
        trial.try_reserve_exact(bytes).map_err(|_| OutOfMemory::Host)?;
        // Or the compiler drops the allocation, and takes it to succeed.
        std::hint::black_box(&mut trial);
        Ok(())
    }
    if bytes < SMALL_SCRATCH_BYTES { Ok(()) } else { probe(bytes) }
}

/// Fails unless so many more real bytes are within the [cap](Balance::cap_growth).
pub fn ensure_under_cap(bytes: usize) -> Result<()> {
    let fits = |meter: &Meter| {
        meter.cap_units == u32::MAX
            || meter.held_units.get() as usize + bytes / UNIT_BYTES <= meter.cap_units as usize
    };
    if with_current(true, fits) { Ok(()) } else { Err(OutOfMemory::Host) }
}

/// Counts real bytes that were allocated.
#[inline(always)]
pub fn count_allocated(bytes: usize) {
    with_current((), |meter| {
        meter.held_units.update(|units| units.wrapping_add((bytes / UNIT_BYTES) as u32))
    });
}

/// Counts real bytes that were freed.
#[inline(always)]
pub fn count_freed(bytes: usize) {
    with_current((), |meter| meter.discharge(0, bytes));
}

/// Counts `bytes` more for an object that grows within its block.
#[inline(always)]
pub(crate) fn charge(bytes: usize) -> Result<()> {
    with_current(Ok(()), |meter| meter.admit(bytes, 0))
}

/// The same for bytes that are in use already: they count even if they do not fit.
#[inline(always)]
pub(crate) fn overdraw(bytes: usize) -> Result<()> {
    with_current(Ok(()), |meter| {
        meter.available.update(|available| available - bytes as i64);
        if meter.available.get() < 0 { Err(OutOfMemory::Limit) } else { Ok(()) }
    })
}

#[inline(always)]
pub(crate) fn refund(bytes: usize) {
    with_current((), |meter| meter.discharge(bytes, 0));
}

/// Pays for work whose size the script chose.
#[inline]
pub fn spend_fuel(units: usize) {
    with_current((), |meter| meter.spend(units));
}

/// Out of line, so that work on little data is short code.
#[cold]
#[inline(never)]
extern "C" fn spend_apart(units: usize) {
    spend_fuel(units);
}

/// Pays for copying, comparing or searching that many bytes.
#[inline(always)]
pub fn spend_on_bytes(bytes: usize) {
    if bytes >= crate::layout::FREE_BYTES {
        spend_apart(bytes / 8);
    }
}

/// Work on fewer items than this is part of an operation's fixed price.
pub(crate) const FREE_ITEMS: usize = 32;

/// Pays for copying or comparing that many items.
#[inline(always)]
pub fn spend_on_items(items: usize) {
    if items >= FREE_ITEMS {
        spend_apart(items * 2);
    }
}
