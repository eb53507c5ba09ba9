//! Any pure builtin, chosen by the first byte, on any arguments; and the laws of the JSON and text builtins.

#![no_main]

#[path = "../../core/native/tests/laws/mod.rs"]
mod laws;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use lunatik_engine::call_pure;
use lunatik_fuzz::arguments::{NEXT_ARGUMENT, read};
use lunatik_lso::{Builtin, Class, Type, Value};
use lunatik_value::live_objects;

static PURE: LazyLock<Vec<Builtin>> =
    LazyLock::new(|| Builtin::all().filter(|builtin| builtin.class() == Class::Pure).collect());

fn holds_nul(value: &Value) -> bool {
    match value {
        Value::String(text) | Value::Key(text) => text.contains('\0'),
        Value::List(elements) => elements.iter().any(holds_nul),
        _ => false,
    }
}

fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, rest)) = bytes.split_first() else { return };
    let (text, alive) = (String::from_utf8_lossy(rest), live_objects());
    let mut fields = text.split(NEXT_ARGUMENT);
    let mut field = || fields.next().unwrap_or_default();
    if let Some(&builtin) = PURE.get(usize::from(choice)) {
        let arguments: Vec<_> = builtin.signature().parameters.iter().map(|&ty| read(field(), ty)).collect();
        if let Ok(result) = call_pure(builtin, &arguments) {
            assert_eq!(Some(result.ty()), builtin.signature().result, "{builtin}");
            assert!(!holds_nul(&result), "{builtin} gives a NUL");
        }
    } else if choice % 2 == 0 {
        laws::of_json(field(), field(), field());
    } else {
        let texts = [field(), field(), field()];
        let [Value::Integer(start), Value::Integer(end)] = [(); 2].map(|()| read(field(), Type::Integer))
        else {
            unreachable!("integers were asked for")
        };
        laws::of_text(texts, start, end);
    }
    assert_eq!(live_objects(), alive, "texts or lists leak");
});
