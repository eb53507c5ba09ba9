//! Texts and lists against `String` and `Vec` as models, with the meter checked at every step.
//!
//! CI runs these under valgrind too.

use std::mem::take;

use lunatik_lso::{Type, Value};
use lunatik_value::{
    Constants, Item, List, Meter, OutOfMemory, Packet, Text, ValueRef, keep_no_blocks, live_objects,
};

const ROOM: i64 = 1 << 24;

/// Runs `work` twice: as scripts do, and with no freed block kept, which would hide its misuse from valgrind.
fn with_clean_meter(work: impl Fn(&Meter)) {
    for _ in 0..2 {
        let (meter, before) = (Meter::new(ROOM, i32::MAX), live_objects());
        meter.install(|| work(&meter));
        assert_eq!(meter.available.get(), ROOM, "all that was charged is refunded");
        keep_no_blocks();
        assert_eq!(live_objects(), before);
    }
}

fn random_string(random: &mut fastrand::Rng) -> String {
    let longest = [2, 8, 40][random.usize(..3)];
    let alphabet: &[char] =
        if random.bool() { &['a', 'z', 'A', 'Z', '@', '{', ' '] } else { &['a', 'é', '日', '🙂'] };
    (0..random.usize(..longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

fn random_value(random: &mut fastrand::Rng) -> Value {
    match random.u8(..6) {
        0 => Value::Integer(random.i32(-3..3)),
        1 => Value::Float(random.i32(..) as f32),
        2 => Value::String(random_string(random).into()),
        3 => Value::Key(random_string(random).into()),
        4 => Value::Vector([1.0, 2.0, random.f32()]),
        _ => Value::Rotation([1.0, 2.0, 3.0, random.f32()]),
    }
}

#[test]
fn texts_have_value_semantics() {
    with_clean_meter(|_| {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut texts, mut models) = (vec![Text::EMPTY; 4], vec![String::new(); 4]);
        for _ in 0..30_000 {
            let (to, from) = (random.usize(..4), random.usize(..4));
            let (other, other_model) = (texts[from].clone(), models[from].clone());
            match random.u8(..5) {
                0 => (texts[to], models[to]) = (other, other_model),
                1 if models[to].len() < 2000 => {
                    texts[to].push(&other).unwrap();
                    models[to].push_str(&other_model);
                }
                2 | 3 => {
                    drop(other);
                    let tail = random_string(&mut random);
                    texts[to].push_str(&tail).unwrap();
                    models[to].push_str(&tail);
                }
                _ => {
                    let start = random.usize(..=other.char_count());
                    let count = random.usize(..12);
                    let bytes = other.byte_offset(start)..other.byte_offset(start + count);
                    assert_eq!(other.char_index(bytes.start), start);
                    let byte = b"ab \x01\0"[random.usize(..5)];
                    assert_eq!(other.find_byte(byte), other_model.bytes().position(|held| held == byte));
                    texts[to] = other.slice(bytes).unwrap();
                    models[to] = other_model.chars().skip(start).take(count).collect();
                }
            }
            for (text, model) in texts.iter().zip(&models) {
                assert_eq!((text.as_str(), text.char_count()), (model.as_str(), model.chars().count()));
                assert_eq!(*text, Text::new(model).unwrap());
                assert_eq!(*text == texts[0], *model == models[0]);
            }
        }
    });
}

fn check_text(text: &Text, model: &str, random: &mut fastrand::Rng) {
    assert_eq!((text.as_str(), text.char_count()), (model, model.chars().count()));
    assert_eq!(text.as_packed().is_some(), model.len() < 8 && model.is_ascii(), "a text has one form");
    let index = random.usize(..=text.char_count());
    assert_eq!(text.byte_offset(index), model.char_indices().nth(index).map_or(model.len(), |it| it.0));
}

#[test]
fn a_text_that_is_cut_and_indexed_has_value_semantics() {
    with_clean_meter(|_| {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut text, mut model) = (Text::EMPTY, Vec::<char>::new());
        for round in 0..6000 {
            let shared = (random.u8(..8) == 0).then(|| (text.clone(), String::from_iter(&model)));
            let reach = random.choice([2, 10, 10, 100, 3000]).unwrap().min(model.len() / 2);
            let (head, tail) = (random.usize(..=reach), random.usize(..=reach));
            let inner = random.usize(..=model.len() - tail);
            text = match random.u8(..8) {
                0 => {
                    model = model[head..model.len() - tail].to_vec();
                    text.keep(head..head + model.len())
                }
                1 => text.remove(0..model.drain(..head).len()),
                2 => text.remove(inner..inner + model.drain(inner..inner + tail).len()),
                3 => {
                    let is_upper = random.bool();
                    model.iter_mut().for_each(if is_upper {
                        char::make_ascii_uppercase
                    } else {
                        char::make_ascii_lowercase
                    });
                    text.with_ascii_case(is_upper)
                }
                _ => text.write(|writer| {
                    // Some stretches have only ASCII.
                    let is_wanted = |part: &String| part.is_ascii() || round / 500 % 2 == 0;
                    for _ in 0..random.choice([0, 1, 2, 3, 40]).unwrap() {
                        let part = Some(random_string(&mut random)).filter(is_wanted).unwrap_or_default();
                        model.extend(part.chars());
                        if random.bool() { writer.push_str(&part) } else { writer.push(&Text::new(&part)?) }?;
                    }
                    Ok(())
                }),
            }
            .unwrap();
            let content = String::from_iter(&model);
            check_text(&text, &content, &mut random);
            shared.inspect(|(text, model)| check_text(text, model, &mut random));
            let places = content.bytes().enumerate().filter(|(_, byte)| b"Z{".contains(byte)).map(|it| it.0);
            assert!(text.padded(|text| text.places_of(b"Z{").eq(places)));
            if round % 50 == 0 {
                let mut constants = Constants::default();
                // SAFETY: a constant needs no owner, and the pool outlives the handle.
                check_text(&unsafe { Text::from_bits(constants.text(&text)) }, &content, &mut random);
            }
        }
    });
}

/// The fuel that `step` takes on average, which is paid for whatever is copied or scanned.
fn fuel_per_step(meter: &Meter, mut step: impl FnMut(usize)) -> i32 {
    const STEPS: i32 = 20_000;
    meter.fuel.set(i32::MAX);
    (0..STEPS as usize).for_each(&mut step);
    (i32::MAX - meter.fuel.get()) / STEPS
}

#[test]
fn a_queue_and_an_index_cost_the_same_however_long_the_value_is() {
    with_clean_meter(|meter| {
        for length in [1000, 1022, 4094, 10_000] {
            let mut list = List::copy_of(vec![Value::Integer(1); length][..].into()).unwrap();
            let queue = fuel_per_step(meter, |_| {
                list.splice(0..1, &[]).unwrap();
                list.push(Item::integer(2)).unwrap();
            });
            let mut text = Text::new(&"é".repeat(length)).unwrap();
            let index = fuel_per_step(meter, |step| assert_eq!(text.byte_offset(step * 617 % length) % 2, 0));
            let stream = fuel_per_step(meter, |_| {
                text = take(&mut text).remove(0..1).unwrap();
                text.push_str("é").unwrap();
            });
            assert!(queue.max(index).max(stream) < 8, "at {length}: {queue}, {index} and {stream}");
        }
    });
}

#[test]
fn each_script_gets_a_copy_of_a_packet_or_nothing() {
    with_clean_meter(|meter| {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let [first, second, third] =
                [1, 1, 20].map(|most| random_string(&mut random).repeat(random.usize(..=most)));
            let given = [
                ValueRef::String(&first),
                ValueRef::Integer(-2),
                ValueRef::Key(&second),
                ValueRef::String(&third),
            ];
            let packet = Packet::new(&given).unwrap();
            let types = [Type::String, Type::Integer, Type::Key, Type::String];
            assert!(packet.values(&types).eq(given.map(|value| value.to_value())));

            let (mut registers, withheld) = ([0; 4], meter.available.get() - random.i64(0..400));
            meter.available.set(meter.available.get() - withheld);
            if packet.write(&mut registers).is_ok() {
                // SAFETY: those registers own a text each.
                let copies = [0, 2, 3].map(|index| unsafe { Text::from_bits(registers[index]) });
                assert_eq!(
                    (registers[1] as i32, copies.each_ref().map(Text::is_key)),
                    (-2, [false, true, false])
                );
                copies
                    .iter()
                    .zip([first, second, third])
                    .for_each(|(copy, it)| check_text(copy, &it, &mut random));
            }
            meter.available.set(meter.available.get() + withheld);
        }
    });
}

#[test]
fn lists_have_value_semantics() {
    with_clean_meter(|_| {
        let mut random = fastrand::Rng::with_seed(2);
        let (mut lists, mut models) = (vec![List::EMPTY; 3], vec![Vec::<Value>::new(); 3]);
        for _ in 0..10_000 {
            let (to, from) = (random.usize(..3), random.usize(..3));
            let (other, other_model) = (lists[from].clone(), models[from].clone());
            let start = random.usize(..=models[to].len());
            let range = start..random.usize(start..=models[to].len());
            match random.u8(..10) {
                0 => (lists[to], models[to]) = (other, other_model),
                1 if models[to].len() < 100 => {
                    lists[to].append(&other).unwrap();
                    models[to].extend(other_model);
                }
                2 if other.len() < 100 => {
                    lists[to].splice(range.clone(), &other).unwrap();
                    models[to].splice(range, other_model);
                }
                3 => {
                    lists[to].splice(range.clone(), &[]).unwrap();
                    models[to].drain(range);
                }
                5 if !range.is_empty() => {
                    models[to][start] = random_value(&mut random);
                    lists[to].set(start, Item::copy_of(&models[to][start]).unwrap()).unwrap();
                }
                6 if !models[to].is_empty() => {
                    let index = if random.bool() { models[to].len() - 1 } else { start % models[to].len() };
                    lists[to].splice(index..index + 1, &[]).unwrap();
                    models[to].remove(index);
                }
                7 => {
                    drop(other);
                    lists[to] = take(&mut lists[to]).keep(range.clone()).unwrap();
                    models[to] = models[to][range].to_vec();
                }
                4 => {
                    lists[to].rearrange(<[Item]>::reverse).unwrap();
                    models[to].reverse();
                }
                _ => {
                    let value = random_value(&mut random);
                    let item = Item::copy_of(&value).unwrap();
                    assert_eq!(item.position_in(&other), other_model.iter().position(|held| *held == value));
                    drop(other);
                    lists[to].push(item).unwrap();
                    models[to].push(value);
                }
            }
            for (list, model) in lists.iter().zip(&models) {
                assert_eq!(&list.iter().map(Item::to_value).collect::<Vec<_>>(), model);
            }
        }
    });
}

#[test]
fn a_change_that_does_not_fit_leaves_the_value_whole() {
    with_clean_meter(|meter| {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut list, mut text, mut refusals) = (List::EMPTY, Text::EMPTY, 0);
        for _ in 0..3000 {
            let (item, tail) =
                (Item::copy_of(&random_value(&mut random)).unwrap(), random_string(&mut random));
            let show = |list: &List, text: &Text| format!("{list:?} {text:?}");
            let (before, shared) = (show(&list, &text), random.bool().then(|| (list.clone(), text.clone())));
            let withheld = meter.available.get() - random.i64(0..200);
            meter.available.set(meter.available.get() - withheld);
            let outcome = match random.u8(..5) {
                0 => list.push(item),
                1 => list.splice(0..list.len().min(1), &[item.clone(), item]),
                2 => list.rearrange(<[Item]>::reverse),
                3 => text.push_str(&tail),
                _ => list.splice(0..list.len() / 4, &[]).inspect(|()| text = Text::EMPTY),
            };
            meter.available.set(meter.available.get() + withheld);
            refusals += usize::from(outcome.is_err());
            assert!(outcome.is_ok() || show(&list, &text) == before);
            assert!(shared.is_none_or(|(list, text)| show(&list, &text) == before));
        }
        assert!(refusals > 100, "{refusals} refusals");
    });
}

#[test]
fn a_shared_value_counts_once() {
    with_clean_meter(|meter| {
        let text = Text::new("twelve bytes").unwrap();
        assert_eq!(ROOM - meter.available.get(), 7 + 12);
        let mut list = List::EMPTY;
        list.push(Item::text(text.clone())).unwrap();
        list.push(Item::vector([1.0; 3]).unwrap()).unwrap();
        let _copies = (list.clone(), Text::EMPTY.write(|writer| writer.push(&text)).unwrap());
        assert_eq!(ROOM - meter.available.get(), 7 + 12 + 11 + (4 + 4) + (4 + 12));
    });
}

#[test]
fn a_unique_text_grows_in_place_up_to_the_limit_and_no_further() {
    Meter::new(1007, 0).install(|| {
        let (mut text, mut moves) = (Text::EMPTY, 0);
        for _ in 0..1000 {
            let before = text.as_ptr();
            text.push_str("x").unwrap();
            moves += usize::from(text.as_ptr() != before);
        }
        assert!(moves <= 7, "{moves} moves");
        assert_eq!(text.push_str("x"), Err(OutOfMemory::Limit));
        assert_eq!(text.len(), 1000);
    });
}

#[test]
fn a_constant_outlives_its_source_and_is_never_changed() {
    let mut constants = Constants::default();
    let values = [Value::Key("a rather long key".into()), Value::Rotation([1.0, 2.0, 3.0, 4.0])];
    let handle = constants.list(&List::copy_of(values[..].into()).unwrap());
    with_clean_meter(|_| {
        // SAFETY: a constant needs no owner, and the pool outlives both handles.
        let (constant, mut changed) = unsafe { (List::from_bits(handle), List::from_bits(handle)) };
        changed.splice(0..1, &[]).unwrap();
        assert_eq!(constant.iter().map(Item::to_value).collect::<Vec<_>>(), values);
        assert_eq!(changed[0].to_value(), values[1]);
    });
}
