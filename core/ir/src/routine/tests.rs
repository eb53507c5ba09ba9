//! Calls every routine with hostile arguments. A panic in one would abort the host.

use fastrand::Rng;
use lunatik_lso::Value;
use lunatik_value::{Meter, live_objects};

use super::*;
use crate::slots::release;

const INTEGERS: [i32; 8] =
    [i32::MIN, i32::MIN + 1, i32::MAX, i32::MAX - 1, 0xd800, 0xffff, 0x11_0000, 0x1f600];
const FLOATS: [f32; 10] = [
    0.0,
    -0.0,
    1.0,
    1e-45,
    2_147_483_648.0,
    -2_147_483_904.0,
    f32::MAX,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];
const FRAGMENTS: &str = "[|]|{|}|\"|\\|,|:| |\n|\"a\":|a|a|é|😀|ß|İ|\\u|d83d|00|%|%C3|%ff|<|>|=|/|YQ|gICA|-|.|1|e|0x|\
                         true|inf|[1,[2]]|{\"a\":{\"a\":[]}}|\u{fdd1}|\u{fdd2}|\u{fdd8}";

fn integer(random: &mut Rng) -> i32 {
    if random.u8(..4) == 0 { random.choice(INTEGERS).unwrap() } else { random.i32(-3..6) }
}

fn float(random: &mut Rng) -> f32 {
    if random.bool() { random.choice(FLOATS).unwrap() } else { f32::from_bits(random.u32(..)) }
}

fn string(random: &mut Rng) -> String {
    let fragments: Vec<_> = FRAGMENTS.split('|').collect();
    let count = random.choice([0, 1, 1, 2, 4, 12]).unwrap();
    let inside: String = (0..count).map(|_| *random.choice(&fragments).unwrap()).collect();
    let (opener, closer) =
        random.choice([("", ""), ("", ""), ("[", "]"), ("{\"a\":", "}"), ("\"", "\"")]).unwrap();
    [opener, &inside, closer].concat()
}

fn values(random: &mut Rng) -> Vec<Value> {
    let (count, types) = (random.choice([0, 1, 1, 2, 3, 6, 36]).unwrap(), random.u8(1..=6));
    let value = |_| match random.u8(..types) {
        0 => Value::Integer(integer(random)),
        1 => Value::String(string(random).into()),
        2 => Value::Float(float(random)),
        3 => Value::Key(string(random).into()),
        4 => Value::Vector([(); 3].map(|()| float(random))),
        _ => Value::Rotation([(); 4].map(|()| float(random))),
    };
    (0..count).map(value).collect()
}

fn argument(parameter: &Parameter, random: &mut Rng) -> u64 {
    match parameter.ty {
        Ty::Text => Text::new(&string(random)).unwrap().with_key_mark(random.bool()).into_bits(),
        Ty::List => List::copy_of(values(random)[..].into()).unwrap().into_bits(),
        Ty::Float => float(random).to_bits().into(),
        _ if parameter.is_dialect => random.choice([Dialect::Lso, Dialect::Mono]).unwrap() as u64,
        _ => (integer(random) as u32).into(),
    }
}

#[test]
fn no_arguments_make_a_routine_panic_or_leak() {
    const AVAILABLE: i64 = 1 << 20;
    let (mut random, alive) = (Rng::with_seed(3), live_objects());
    for routine in Routine::ALL {
        let parameters = DESCRIPTIONS[routine as usize].parameters.iter();
        let members: Vec<_> = parameters.flat_map(|each| std::iter::repeat_n(each, each.members)).collect();
        for _ in 0..3000 {
            let meter = Meter::new(AVAILABLE, 0);
            meter.install(|| {
                let arguments: Vec<_> = members.iter().map(|member| argument(member, &mut random)).collect();
                // One call in four has hardly any memory.
                let withheld =
                    if random.u8(..4) == 0 { meter.available.get() - random.i64(0..100) } else { 0 };
                meter.available.set(meter.available.get() - withheld);
                // SAFETY: the arguments are as described, and we own the result and what was only borrowed.
                unsafe {
                    release(routine.call(&arguments)[0], routine.results()[0]);
                    let borrowed = arguments.iter().zip(&members).filter(|(_, member)| !member.is_consumed);
                    borrowed.for_each(|(&bits, member)| release(bits, member.ty));
                }
                meter.revive();
                assert_eq!(meter.available.get() + withheld, AVAILABLE, "{routine:?} miscounts memory");
            });
            assert_eq!(live_objects(), alive, "{routine:?} leaks");
        }
    }
}

/// A handle as running code leaves it: cut from a longer one, grown, or shared with one of `others`.
fn worn(ty: Ty, random: &mut Rng, others: &mut Vec<(u64, Ty)>) -> u64 {
    let (start, end) = if random.bool() { (0, -1) } else { (random.i32(0..5), random.i32(-3..0)) };
    let bits = if ty == Ty::Text {
        let piece = |random: &mut Rng| {
            let alphabet = random
                .choice([" ab", "-019", "Az ", "aé", "a, ", "abcdefg,", "a<,>"])
                .unwrap()
                .chars()
                .collect::<Vec<_>>();
            let longest = random.choice([3, 8, 30, 80]).unwrap();
            let content: String =
                (0..random.usize(..longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            Text::new(&content).unwrap()
        };
        let (head, tail) = (piece(random), if random.bool() { piece(random) } else { Text::EMPTY });
        let text = text::sub_string(text::append(head, &tail).unwrap(), start, end).unwrap();
        text.with_key_mark(random.u8(..4) == 0).into_bits()
    } else {
        list::sub_list(List::copy_of(values(random)[..].into()).unwrap(), start, end).unwrap().into_bits()
    };
    if random.u8(..3) == 0 {
        // SAFETY: the handle is alive, and `others` owns the new reference.
        unsafe { lunatik_value::layout::retain(bits) };
        others.push((bits, ty));
    }
    bits
}

/// What an entry gives for the arguments of that seed, and what it leaves of the meter and of shared arguments.
fn effects(routine: Routine, entry: Entry, seed: u64) -> String {
    let (meter, mut random, mut others) = (Meter::new(1 << 20, 0), Rng::with_seed(seed), Vec::new());
    meter.install(|| {
        let mut arguments = [0; REGISTER_ARGUMENTS];
        for (bits, member) in arguments.iter_mut().zip(routine.members()) {
            *bits = match member.ty {
                Ty::Text if routine == Routine::SplitAt && !others.is_empty() && random.bool() => {
                    Text::new(random.choice([" ", "a", "-", "aa", "ab", "b a"]).unwrap()).unwrap().into_bits()
                }
                Ty::List
                    if matches!(routine, Routine::Parse | Routine::ParseKeepingNulls)
                        && random.u8(..8) > 0 =>
                {
                    let bytes = (0..random.u8(..3))
                        .map(|_| Value::String(random.choice([" ", "a", ","]).unwrap().into()));
                    List::copy_of(Vec::from_iter(bytes)[..].into()).unwrap().into_bits()
                }
                Ty::Int if routine == Routine::SplitAt => random.bool().into(),
                Ty::Text | Ty::List => worn(member.ty, &mut random, &mut others),
                Ty::Int if !member.is_dialect && random.bool() => u64::from(random.i32(-2..200) as u32),
                _ => argument(&member, &mut random),
            };
            others.extend((member.ty.is_handle() && !member.is_consumed).then_some((*bits, member.ty)));
        }
        if random.u8(..4) == 0 {
            meter.available.set(random.i64(0..60));
        }
        let [a, b, c, d] = arguments;
        // SAFETY: the arguments are as described, and we own the result and `others`.
        unsafe {
            others.push((entry(&meter, a, b, c, d, std::ptr::null_mut()), routine.results()[0]));
            let mut seen = format!("{:?} {:?} {}", meter.revive(), meter.balance(), meter.fuel.get());
            for (bits, ty) in others {
                seen += &match ty {
                    Ty::Text => format!(" {:?}", Item::text(Text::from_bits(bits)).to_value()),
                    Ty::List => {
                        format!(" {:?}", Vec::from_iter(List::from_bits(bits).iter().map(Item::to_value)))
                    }
                    _ => format!(" {bits}"),
                };
            }
            format!("{seen} {:?}", meter.balance())
        }
    })
}

#[test]
fn a_usual_case_does_just_what_the_general_one_does() {
    use Routine::*;
    #[rustfmt::skip]
    let with_usual_cases = [
        AppendText, Concatenate, AppendInteger, SubString, DeleteSubString, SubStringOfSum, CodeAt, Trim, ToUpper, ToLower,
        TextToInteger, FromCode, IntegerAt, StringAt, CopyPart, SubList, PushInteger, PushFloat, PushString, PushKey, PushAsMade, PushVector,
        DeleteSubList, AppendList, Reserve, SplitAt, Parse, ParseKeepingNulls, FromCsv, AppendPart, FindInteger, FindString,
    ];
    for (routine, seed) in
        with_usual_cases.into_iter().flat_map(|routine| (0..4000).map(move |seed| (routine, seed)))
    {
        let [usual, general] =
            [&TABLE.entries, &GENERAL].map(|table| effects(routine, table[routine as usize], seed));
        assert_eq!(usual, general, "{routine:?} with seed {seed}");
    }
}
