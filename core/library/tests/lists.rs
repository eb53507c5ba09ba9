//! The sorts and searches against their plain, quadratic definitions, and at sizes that those cannot reach.

use fastrand::Rng;
use lunatik_library::{find, sort, split};
use lunatik_lso::Value;
use lunatik_value::{Item, List, Meter, Text};

fn list(values: &[Value]) -> List {
    List::copy_of(values[..].into()).unwrap()
}

fn integers(numbers: impl IntoIterator<Item = i32>) -> List {
    list(&numbers.into_iter().map(Value::Integer).collect::<Vec<_>>())
}

fn fuel_of<R>(work: impl FnOnce() -> R) -> (R, i32) {
    let meter = Meter::new(1 << 30, 0);
    (meter.install(work), -meter.fuel.get())
}

fn is_at_most(a: &Value, b: &Value) -> bool {
    let squared = |[x, y, z]: &[f32; 3]| x * x + y * y + z * z;
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => a <= b,
        (Value::Float(a), Value::Float(b)) => a <= b,
        (Value::String(a), Value::String(b)) | (Value::Key(a), Value::Key(b)) => a <= b,
        (Value::Vector(a), Value::Vector(b)) => squared(a) <= squared(b),
        _ => true,
    }
}

fn exchange_sort(values: &mut [Value], stride: usize, member: usize, ascending: i32) {
    for i in (0..values.len()).step_by(stride) {
        for j in (i + stride..values.len()).step_by(stride) {
            if is_at_most(&values[i + member], &values[j + member]) != (ascending == 1) {
                (0..stride).for_each(|offset| values.swap(i + offset, j + offset));
            }
        }
    }
}

fn key(random: &mut Rng, kind: u8, spread: i32) -> Value {
    let number = random.i32(-spread..=spread);
    let float = number as f32 * if random.bool() { 0.5 } else { -0.5 };
    match kind {
        0 => Value::Integer([number, i32::MIN, i32::MAX][random.usize(..20).saturating_sub(17)]),
        1 => Value::Float(float),
        2 => Value::String(format!("{}{number}", ["", "é, and longer"][number as usize % 2]).into()),
        3 => Value::Key(number.to_string().into()),
        4 => Value::Vector([float, random.i32(-1..=1) as f32, 0.0]),
        5 => Value::Rotation([float; 4]),
        6 => Value::Float(random.choice([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, float]).unwrap()),
        _ => Value::Vector([random.choice([f32::NAN, f32::INFINITY, float]).unwrap(); 3]),
    }
}

#[test]
fn a_sort_gives_exactly_what_the_exchange_sort_does() {
    let mut random = Rng::with_seed(3);
    for _ in 0..6000 {
        let (blocks, stride, ascending) = (random.usize(..90), random.usize(1..4), random.i32(0..3));
        let (member, spread) = (random.usize(..stride), random.choice([1, 4, 20, 1000]).unwrap());
        let kinds: Vec<u8> = (0..random.choice([1, 1, 2, 5]).unwrap()).map(|_| random.u8(..8)).collect();
        let value = |at: usize| {
            let kind = *random.choice(&kinds).unwrap();
            if at % stride == member { key(&mut random, kind, spread) } else { Value::Integer(at as i32) }
        };
        let mut values: Vec<Value> = (0..blocks * stride).map(value).collect();
        let sorted = sort::by_member(list(&values), stride as i32, member as i32, ascending).unwrap();
        exchange_sort(&mut values, stride, member, ascending);
        // As text, which tells -0.0 from 0.0 and makes a NaN equal to itself.
        let sorted: Vec<_> = sorted.iter().map(Item::to_value).collect();
        assert_eq!(format!("{sorted:?}"), format!("{values:?}"));
    }
}

#[test]
fn a_long_list_with_many_ties_sorts_in_little_fuel() {
    const BLOCKS: i32 = 200_000;
    for ascending in [0, 1] {
        let pairs = integers((0..BLOCKS).flat_map(|block| [block * 7919 % 100, block]));
        let (sorted, fuel) = fuel_of(|| sort::by_first(pairs, 2, ascending).unwrap());
        let keys: Vec<_> = sorted.iter().step_by(2).map(Item::to_value).collect();
        assert!(keys.is_sorted_by(|a, b| if ascending == 1 { is_at_most(a, b) } else { is_at_most(b, a) }));
        assert!((BLOCKS..300 * BLOCKS).contains(&fuel), "{fuel}");
    }
}

#[test]
fn a_sort_with_no_order_pays_for_each_pair_and_has_a_limit() {
    let mixed = |length: i32| {
        list(&(0..length).map(|at| if at == 0 { "a".into() } else { at.into() }).collect::<Vec<_>>())
    };
    assert!(fuel_of(|| sort::by_first(mixed(1000), 1, 0).unwrap()).1 > 1000 * 1000 / 2);
    assert!(sort::by_first(mixed(16_384), 1, 0).is_ok());
    assert!(sort::by_first(mixed(16_385), 1, 0).is_err());
    assert!(sort::by_first(mixed(16_385), 1, 1).is_ok());
}

#[test]
fn long_texts_that_are_shared_or_equal_act_as_short_ones_do() {
    let mut random = Rng::with_seed(5);
    let long = |word: &str| Text::new(&word.chars().map(|it| format!("{it}{:300}", "")).collect::<String>());
    // Each word is there twice, so that equal texts have different addresses too.
    let words = ["a", "b", "ab", "aa", "a", "b", "ab", "aa"];
    let forms = [words.map(|word| Text::new(word).unwrap()), words.map(|word| long(word).unwrap())];
    for _ in 0..500 {
        let mut picks = |length| {
            (0..random.usize(length)).map(|_| (random.usize(..8), random.u8(..8) == 0)).collect::<Vec<_>>()
        };
        let (all, run, ascending) = (picks(0..40), picks(1..3), random.i32(0..2));
        let [short, long] = forms.each_ref().map(|texts| {
            let make = |picks: &[(usize, bool)]| {
                let mut made = List::EMPTY;
                for &(word, is_key) in picks {
                    made.push(Item::text(texts[word].clone().with_key_mark(is_key))).unwrap();
                }
                made
            };
            let (all, run) = (make(&all), make(&run));
            let whole = split::dump(&all, &Text::EMPTY, lunatik_lso::Dialect::Mono).unwrap();
            let found =
                [find::first(&all, &run), find::nth(&all, &run, -2), find::strided(&all, &run, 1, -1, 2)];
            let pieces = split::parse_keeping_nulls(&whole, &run, &all).unwrap();
            format!("{found:?} {pieces:?} {:?}", sort::by_first(all, 1, ascending).unwrap()).replace(' ', "")
        });
        assert_eq!(short, long);
    }
}

#[test]
fn searches_find_what_comparing_at_every_place_does() {
    let mut random = Rng::with_seed(3);
    for _ in 0..20_000 {
        let mut bits =
            |length| (0..random.usize(length)).map(|_| i32::from(random.u8(..4) == 0)).collect::<Vec<_>>();
        let (all, run) = (bits(1..60), bits(1..9));
        let matches: Vec<i32> =
            (0..all.len()).filter(|&at| all[at..].starts_with(&run)).map(|at| at as i32).collect();
        let (instance, stride) = (random.i32(-4..4), random.i32(1..4));
        let (start, end) = (random.i32(0..10), random.i32(0..70));
        let nth = matches.get((instance + if instance < 0 { matches.len() as i32 } else { 0 }) as usize);
        let in_stride =
            |&&at: &&i32| at >= start && (at - start) % stride == 0 && at + run.len() as i32 <= end + 1;
        let expected = [matches.first(), nth, matches.iter().find(in_stride)].map(|at| *at.unwrap_or(&-1));
        let (all, run) = (&integers(all), &integers(run));
        let found = [
            find::first(all, run),
            find::nth(all, run, instance),
            find::strided(all, run, start, end, stride),
        ];
        assert_eq!(found, expected.map(Ok), "{all:?} {run:?}");
    }
}

#[test]
fn a_run_that_nearly_matches_everywhere_costs_linear_fuel() {
    let all = integers(std::iter::repeat_n(0, 400_000));
    let run = integers(std::iter::repeat_n(0, 200_000).chain([1]));
    let (found, fuel) = fuel_of(|| find::first(&all, &run));
    assert_eq!(found, Ok(-1));
    assert!((400_000..4_000_000).contains(&fuel), "{fuel}");
}
