//! The table of routines: the casts, operators and pure builtins that code calls without stopping.

mod abi;
mod random;
#[cfg(test)]
mod tests;
mod usual;

use lunatik_library::{cast, encoding, find, hash, json, list, math, sort, spatial, split, text};
use lunatik_lso::{Builtin, Dialect};
use lunatik_value::{Item, List, Meter, Result, Text};

use abi::{Argument, Returned};
pub use abi::{EXTRA_WORDS, Entry, FLOAT_ARGUMENTS, FloatEntry, Interceptor, Parameter, REGISTER_ARGUMENTS};
pub use random::scramble;

use crate::ty::Ty;

type Vector = [f32; 3];
type Rotation = [f32; 4];

fn string_item(text: Text) -> Item {
    Item::text(text.with_key_mark(false))
}

fn key_item(text: Text) -> Item {
    Item::text(text.with_key_mark(true))
}

#[inline(always)]
fn find_text(list: &List, text: &Text, is_key: bool) -> Result<i32> {
    Item::with_text(text, is_key, |item| find::item(list, item))
}

fn text_of_bytes(bytes: &List) -> Result<Text> {
    let bytes = (0..list::length(bytes)).map(|index| list::integer_at(bytes, index) as u8);
    Text::new(&lunatik_lso::decode_text(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()))
}

abi::routines! {
    AppendText (Text, &Text) -> Result<Text> = text::append;
    Concatenate (Text, Text) -> Result<Text> = Text::concat;
    AppendInteger (Text, i32) -> Result<Text> = cast::append_integer;
    AppendFloat (Text, f32, Dialect) -> Result<Text> = cast::append_float;
    AppendVector (Text, Vector, Dialect) -> Result<Text> = cast::append_members;
    AppendRotation (Text, Rotation, Dialect) -> Result<Text> = cast::append_members;
    AppendElements (Text, &List, Dialect) -> Result<Text> = cast::append_list;
    TextToInteger (&Text) -> i32 = cast::text_to_integer;
    TextToFloat (&Text) -> f32 = cast::text_to_float;
    TextToVector (&Text) -> Vector = cast::text_to_vector;
    TextToRotation (&Text) -> Rotation = cast::text_to_rotation;
    TextOfBytes (&List) -> Result<Text> = text_of_bytes;
    TextEqual (&Text, &Text) -> bool = Text::eq;
    TextCompare (&Text, &Text) -> i32 = text::compare;
    StartsWith (&Text, &Text) -> bool = text::starts_with;
    KeyIsValid (&Text) -> bool = cast::key_is_valid;
    SubStringOfSum (Text, &Text, i32, i32) -> Result<Text> = text::sub_string_of_sum;
    Character (&Text, i32) -> Result<Text> = text::character;
    HasCharacter (&Text, i32, &Text) -> bool = text::has_character;
    // The first is for parts that are known to be short, which native code takes in line.
    Excerpt (&Text, i32, i32) -> Result<Text> = text::excerpt;
    CopyPart (&Text, i32, i32) -> Result<Text> = text::excerpt;
    SplitAt (&Text, &Text, bool) -> Result<List> = split::split_at;

    Reserve (List, u8) -> Result<List> = list::reserve;
    MakeGap (List, &List, i32, i32) -> Result<(List, i32)> = list::make_gap;
    PushInteger (List, i32) -> Result<List> = |to, value| list::push(to, Item::integer(value));
    PushFloat (List, f32) -> Result<List> = |to, value| list::push(to, Item::float(value));
    PushString (List, Text) -> Result<List> = |to, text| list::push(to, string_item(text));
    PushKey (List, Text) -> Result<List> = |to, text| list::push(to, key_item(text));
    PushAsMade (List, Text) -> Result<List> = |to, text| list::push(to, Item::text(text));
    PushVector (List, Vector) -> Result<List> = |to, value| list::push(to, Item::vector(value)?);
    PushRotation (List, Rotation) -> Result<List> = |to, value| list::push(to, Item::rotation(value)?);
    SetInteger (List, i32, i32) -> Result<List> = |to, at, value| list::set(to, at, Item::integer(value));
    SetFloat (List, i32, f32) -> Result<List> = |to, at, value| list::set(to, at, Item::float(value));
    SetString (List, i32, Text) -> Result<List> = |to, at, text| list::set(to, at, string_item(text));
    SetKey (List, i32, Text) -> Result<List> = |to, at, text| list::set(to, at, key_item(text));
    SetVector (List, i32, Vector) -> Result<List> = |to, at, value| list::set_members(to, at, value, Item::vector);
    SetRotation (List, i32, Rotation) -> Result<List> = |to, at, value| list::set_members(to, at, value, Item::rotation);
    AppendList (List, &List) -> Result<List> = list::append;
    AppendPart (List, &List, i32, i32) -> Result<List> = list::append_part;
    CopyItem (List, i32, i32) -> Result<List> = list::copy_item;
    PrependList (&List, List) -> Result<List> = list::prepend;
    FindInteger (&List, i32) -> Result<i32> = |within, value| find::item(within, &Item::integer(value));
    FindString (&List, &Text) -> Result<i32> = |within, text| find_text(within, text, false);
    FindKey (&List, &Text) -> Result<i32> = |within, text| find_text(within, text, true);
    FindAsMade (&List, &Text) -> Result<i32> = |within, text: &Text| find_text(within, text, text.is_key());
    FindItemOf (&List, &List, i32) -> Result<i32> = find::item_of;

    Abs "llAbs" (i32) -> i32 = i32::wrapping_abs;
    Floor "llFloor" (f32) -> i32 = math::floor;
    Ceil "llCeil" (f32) -> i32 = math::ceil;
    Round "llRound" (f32) -> i32 = math::round;
    Sin "llSin" (f32) -> f32 = math::sin;
    Cos "llCos" (f32) -> f32 = math::cos;
    Tan "llTan" (f32) -> f32 = math::tan;
    Asin "llAsin" (f32) -> f32 = math::asin;
    Acos "llAcos" (f32) -> f32 = math::acos;
    Atan2 "llAtan2" (f32, f32) -> f32 = math::atan2;
    Pow "llPow" (f32, f32) -> f32 = math::pow;
    Log "llLog" (f32) -> f32 = math::log;
    Log10 "llLog10" (f32) -> f32 = math::log10;
    ModPow "llModPow" (i32, i32, i32) -> i32 = math::mod_pow;
    LinearToSrgb "llLinear2sRGB" (Vector) -> Vector = math::linear_to_srgb;
    SrgbToLinear "llsRGB2Linear" (Vector) -> Vector = math::srgb_to_linear;
    Statistics "llListStatistics" (i32, &List) -> Result<f32> = math::statistics;

    Magnitude "llVecMag" (Vector) -> f32 = spatial::magnitude;
    Distance "llVecDist" (Vector, Vector) -> f32 = spatial::distance;
    Normalised "llVecNorm" (Vector) -> Vector = spatial::normalised;
    ToEuler "llRot2Euler" (Rotation) -> Vector = spatial::to_euler;
    FromEuler "llEuler2Rot" (Vector) -> Rotation = spatial::from_euler;
    FromAxes "llAxes2Rot" (Vector, Vector, Vector) -> Rotation = spatial::from_axes;
    Forward "llRot2Fwd" (Rotation) -> Vector = spatial::forward;
    Left "llRot2Left" (Rotation) -> Vector = spatial::left;
    Up "llRot2Up" (Rotation) -> Vector = spatial::up;
    Between "llRotBetween" (Vector, Vector) -> Rotation = spatial::between;
    FromAxisAngle "llAxisAngle2Rot" (Vector, f32) -> Rotation = spatial::from_axis_angle;
    Axis "llRot2Axis" (Rotation) -> Vector = spatial::axis;
    Angle "llRot2Angle" (Rotation) -> f32 = spatial::angle;
    AngleBetween "llAngleBetween" (Rotation, Rotation) -> f32 = spatial::angle_between;

    Frand "llFrand" (f32, i32, i32) -> f32 = random::below;
    Randomize "llListRandomize" (List, i32, i32, i32) -> Result<List> = random::shuffle;
    GenerateKey "llGenerateKey" (i32, i32) -> Result<Text> = random::key;

    TextLength "llStringLength" (&Text) -> i32 = text::length;
    SubString "llGetSubString" (Text, i32, i32) -> Result<Text> = text::sub_string;
    DeleteSubString "llDeleteSubString" (Text, i32, i32) -> Result<Text> = text::delete_sub_string;
    SubStringIndex "llSubStringIndex" (&Text, &Text) -> i32 = text::index_of;
    InsertString "llInsertString" (Text, i32, &Text) -> Result<Text> = text::insert;
    ReplaceSubString "llReplaceSubString" (&Text, &Text, &Text, i32) -> Result<Text> = text::replace;
    Trim "llStringTrim" (Text, i32) -> Result<Text> = text::trim;
    ToUpper "llToUpper" (Text, Dialect) -> Result<Text> = text::to_upper;
    ToLower "llToLower" (Text, Dialect) -> Result<Text> = text::to_lower;
    FromCode "llChar" (i32) -> Result<Text> = text::from_code;
    CodeAt "llOrd" (&Text, i32) -> i32 = text::code_at;
    ExperienceError "llGetExperienceErrorMessage" (i32) -> Result<Text> = text::experience_error;

    ListLength "llGetListLength" (&List) -> i32 = list::length;
    EntryType "llGetListEntryType" (&List, i32) -> i32 = list::entry_type;
    IntegerAt "llList2Integer" (&List, i32) -> i32 = list::integer_at;
    FloatAt "llList2Float" (&List, i32) -> f32 = list::float_at;
    StringAt "llList2String" (&List, i32, Dialect) -> Result<Text> = list::string_at;
    KeyAt "llList2Key" (&List, i32, Dialect) -> Result<Text> = list::key_at;
    VectorAt "llList2Vector" (&List, i32) -> Vector = list::vector_at;
    RotationAt "llList2Rot" (&List, i32) -> Rotation = list::rotation_at;
    SubList "llList2List" (List, i32, i32) -> Result<List> = list::sub_list;
    DeleteSubList "llDeleteSubList" (List, i32, i32) -> Result<List> = list::delete_sub_list;
    ReplaceList "llListReplaceList" (List, &List, i32, i32) -> Result<List> = list::replace;
    InsertList "llListInsertList" (List, &List, i32) -> Result<List> = list::insert;
    Strided "llList2ListStrided" (&List, i32, i32, i32) -> Result<List> = list::strided;
    Slice "llList2ListSlice" (&List, i32, i32, i32, i32) -> Result<List> = list::slice;
    Sort "llListSort" (List, i32, i32) -> Result<List> = sort::by_first;
    SortStrided "llListSortStrided" (List, i32, i32, i32) -> Result<List> = sort::by_member;
    FindList "llListFindList" (&List, &List) -> Result<i32> = find::first;
    FindNext "llListFindListNext" (&List, &List, i32) -> Result<i32> = find::nth;
    FindStrided "llListFindStrided" (&List, &List, i32, i32, i32) -> Result<i32> = find::strided;

    Parse "llParseString2List" (&Text, &List, &List) -> Result<List> = split::parse;
    ParseKeepingNulls "llParseStringKeepNulls" (&Text, &List, &List) -> Result<List> = split::parse_keeping_nulls;
    Dump "llDumpList2String" (&List, &Text, Dialect) -> Result<Text> = split::dump;
    ToCsv "llList2CSV" (&List) -> Result<Text> = split::to_csv;
    FromCsv "llCSV2List" (&Text) -> Result<List> = split::from_csv;

    JsonGet "llJsonGetValue" (&Text, &List) -> Result<Text> = json::get;
    JsonType "llJsonValueType" (&Text, &List) -> Result<Text> = json::value_type;
    JsonSet "llJsonSetValue" (&Text, &List, &Text) -> Result<Text> = json::set;
    JsonToList "llJson2List" (&Text) -> Result<List> = json::to_list;
    JsonFromList "llList2Json" (&Text, &List) -> Result<Text> = json::from_list;

    EscapeUrl "llEscapeURL" (&Text) -> Result<Text> = encoding::escape_url;
    UnescapeUrl "llUnescapeURL" (&Text) -> Result<Text> = encoding::unescape_url;
    TextToBase64 "llStringToBase64" (&Text) -> Result<Text> = encoding::text_to_base64;
    Base64ToText "llBase64ToString" (&Text) -> Result<Text> = encoding::base64_to_text;
    IntegerToBase64 "llIntegerToBase64" (i32) -> Result<Text> = encoding::integer_to_base64;
    Base64ToInteger "llBase64ToInteger" (&Text) -> i32 = encoding::base64_to_integer;
    XorBytes "llXorBase64" (&Text, &Text) -> Result<Text> = encoding::xor_bytes;
    XorBytesUntilZero "llXorBase64StringsCorrect" (&Text, &Text) -> Result<Text> = encoding::xor_bytes_until_zero;

    Hash "llHash" (&Text) -> i32 = hash::sdbm;
    Md5 "llMD5String" (&Text, i32) -> Result<Text> = hash::md5;
    Sha1 "llSHA1String" (&Text) -> Result<Text> = hash::sha1;
    Sha256 "llSHA256String" (&Text) -> Result<Text> = hash::sha256;
}

/// The entries of the routines, by their numbers.
#[repr(C)]
#[allow(missing_docs)]
pub struct Table {
    pub entries: [Entry; COUNT],
    pub float_entries: [Option<FloatEntry>; COUNT],
}

#[derive(Clone, Copy)]
struct Description {
    parameters: &'static [Parameter],
    results: &'static [Ty],
    allocates: bool,
}

impl Routine {
    /// For each argument, the parameter that it is, or is a member of.
    fn members(self) -> impl Iterator<Item = Parameter> {
        let parameters = DESCRIPTIONS[self as usize].parameters.iter();
        parameters.flat_map(|parameter| std::iter::repeat_n(*parameter, parameter.members))
    }

    /// The parameter of the argument of that index.
    pub fn parameter(self, argument: usize) -> Parameter {
        self.members().nth(argument).expect("the lifter passes what the routine takes")
    }

    /// The type of each argument.
    pub fn argument_types(self) -> impl Iterator<Item = Ty> {
        self.members().map(|parameter| parameter.ty)
    }

    /// The members of its result.
    pub fn results(self) -> &'static [Ty] {
        DESCRIPTIONS[self as usize].results
    }

    /// Whether the memory limit must be checked after it.
    #[inline]
    pub fn allocates(self) -> bool {
        DESCRIPTIONS[self as usize].allocates
    }

    /// Whether it has a [`FloatEntry`].
    pub const fn is_of_floats(self) -> bool {
        let Description { parameters, results, .. } = DESCRIPTIONS[self as usize];
        let (mut index, mut floats) = (0, 0);
        while index < parameters.len() && matches!(parameters[index].ty, Ty::Float) {
            (index, floats) = (index + 1, floats + parameters[index].members);
        }
        index == parameters.len() && floats <= FLOAT_ARGUMENTS && matches!(results[0], Ty::Float)
    }

    /// Whether it is given a text or a list.
    pub(crate) fn takes_handle(self) -> bool {
        DESCRIPTIONS[self as usize].parameters.iter().any(|parameter| parameter.ty.is_handle())
    }

    /// The fuel that it costs whatever its arguments are. One that takes a text or a list pays for their size itself.
    pub(crate) fn price(self) -> u32 {
        use Routine::*;
        /// What a function such as the sine costs.
        const FUNCTION: u32 = 24;
        let functions = match self {
            Sin | Cos | Tan | Asin | Acos | Atan2 | Pow | Log | Log10 | FromAxes | Forward | Left | Up => 1,
            Between | FromAxisAngle | Angle | AngleBetween => 2,
            SplitAt | Parse | ParseKeepingNulls | FromCsv => 3,
            IntegerToBase64 | Base64ToInteger => 1,
            LinearToSrgb | SrgbToLinear | ToEuler => 4,
            FromEuler => 6,
            ModPow => 16,
            _ => 0,
        };
        FUNCTION * functions + if self.allocates() { 16 } else { 8 }
    }

    /// Whether the dialect follows the script's own arguments.
    pub fn wants_dialect(self) -> bool {
        DESCRIPTIONS[self as usize].parameters.last().is_some_and(|parameter| parameter.is_dialect)
    }

    /// Whether it adds one item to the end of a list.
    pub fn pushes(self) -> bool {
        use Routine::*;
        matches!(
            self,
            PushInteger | PushFloat | PushString | PushKey | PushAsMade | PushVector | PushRotation
        )
    }

    /// Whether it returns its first argument with something added at the end.
    pub fn extends(self) -> bool {
        use Routine::*;
        let appends_number = matches!(self, AppendInteger | AppendFloat | AppendVector | AppendRotation);
        appends_number
            || self.pushes()
            || matches!(self, AppendText | Concatenate | AppendElements | AppendList | AppendPart)
    }

    /// Calls it, and gives the members of its result.
    ///
    /// # Safety
    /// The arguments are what it takes, and it may take over those that it consumes. A meter is installed.
    pub unsafe fn call(self, arguments: &[u64]) -> [u64; 4] {
        let mut all = [0; REGISTER_ARGUMENTS + EXTRA_WORDS];
        all[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, mut extra @ ..] = all;
        // SAFETY: the caller's promise.
        let first = Meter::with_installed(|meter| unsafe {
            TABLE.entries[self as usize](meter, a, b, c, d, extra.as_mut_ptr())
        });
        [first, extra[0], extra[1], extra[2]]
    }
}
