//! The one table of opcodes: mnemonic, byte, operand format and operation.
//!
//! The decoder, encoder, verifier, assembler and disassembler all derive from it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::{BinaryOp, Shape, Type};

/// What follows an opcode's byte, and what it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Nothing.
    None,
    /// A u8: a constant, a type's code, or two codes (left or source in the high nibble).
    Byte,
    /// An i32 constant or count.
    Integer,
    /// An i32 position from BP.
    Local,
    /// An i32 offset from GVR.
    Global,
    /// The i32 number of a function.
    Function,
    /// The i32 number of an LSL state.
    State,
    /// The u8 number of a builtin.
    ShortBuiltin,
    /// The u16 number of a builtin.
    Builtin,
    /// An i32 distance from the next opcode.
    Jump,
    /// A type's code, then an i32 distance from the next opcode.
    Branch,
    /// One float.
    Float,
    /// Text ended by a NUL.
    Text,
    /// Three floats: z, y, x.
    Vector,
    /// Four floats: s, z, y, x.
    Rotation,
}

/// What an opcode does, apart from what its [`Format`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// Nothing.
    Nothing,
    /// Drops the top value.
    Drop(Shape),
    /// Drops a number of bytes.
    DropBytes,
    /// Pops a code address and jumps to it.
    PopIp,
    /// Pops the address of a callee's frame.
    PopBp,
    /// Pops a stack address and drops all above it.
    PopSp,
    /// Pops a float and sleeps for that many seconds.
    Sleep,
    /// Copies the top value.
    Duplicate(Shape),
    /// Copies the top value into a variable.
    Store(Shape),
    /// Pops the top value into a variable.
    PopInto(Shape),
    /// Pushes a variable.
    Push(Shape),
    /// Pushes the next opcode's address.
    PushIp,
    /// Pushes the frame's address.
    PushBp,
    /// Pushes the address of the stack's top, as it was before the push.
    PushSp,
    /// Pushes its operand.
    PushConstant,
    /// Pushes an untyped zero of this size.
    PushZero(Shape),
    /// Pushes a number of untyped zero bytes.
    PushZeroBytes,
    /// Pops the left operand, then the right, and pushes the result.
    Binary(BinaryOp),
    /// Unary `-`.
    Negate,
    /// `~`
    BitNot,
    /// `!`
    BoolNot,
    /// Jumps.
    Jump,
    /// Pops a value, and jumps if its truth is this.
    Branch(bool),
    /// Chooses the next LSL state, and returns.
    State,
    /// Calls a function.
    Call,
    /// Drops what is left of the frame, and returns.
    Return,
    /// Converts the top value.
    Cast,
    /// Pops a count and that many bytes, and pushes them as text.
    StackToText,
    /// Pops a number of values, each under its type byte, and pushes them as a list.
    StackToList,
    /// Pops a value and prints it.
    Print,
    /// Calls a builtin.
    CallBuiltin,
}

macro_rules! opcodes {
    ($($name:ident = $byte:literal, $format:ident, $operation:ident $(($detail:expr))?;)*) => {
        /// An opcode, named by its mnemonic. The discriminant is its byte.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(non_camel_case_types, reason = "these are the mnemonics of the format")]
        #[repr(u8)]
        pub enum Opcode {
            $(#[doc = concat!("[`Operation::", stringify!($operation), "`] with [`Format::", stringify!($format), "`].")]
            $name = $byte,)*
        }

        impl Opcode {
            /// Every opcode, by ascending byte.
            pub const ALL: &[Opcode] = &[$(Opcode::$name),*];

            /// The opcode with this byte.
            pub const fn from_byte(byte: u8) -> Option<Opcode> {
                match byte {
                    $($byte => Some(Opcode::$name),)*
                    _ => None,
                }
            }

            /// The opcode with this mnemonic, in upper case.
            pub fn from_name(name: &str) -> Option<Opcode> {
                match name {
                    $(stringify!($name) => Some(Opcode::$name),)*
                    _ => None,
                }
            }

            /// Its mnemonic.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Opcode::$name => stringify!($name),)*
                }
            }

            /// The format of its operand.
            pub const fn format(self) -> Format {
                match self {
                    $(Opcode::$name => Format::$format,)*
                }
            }

            /// What it does.
            pub const fn operation(self) -> Operation {
                use BinaryOp::*;
                use Shape::*;
                match self {
                    $(Opcode::$name => Operation::$operation $(($detail))?,)*
                }
            }
        }
    };
}

opcodes! {
    NOOP = 0x00, None, Nothing;
    POP = 0x01, None, Drop(Word);
    POPS = 0x02, None, Drop(Text);
    POPL = 0x03, None, Drop(List);
    POPV = 0x04, None, Drop(Vector);
    POPQ = 0x05, None, Drop(Rotation);
    POPARG = 0x06, Integer, DropBytes;
    POPIP = 0x07, None, PopIp;
    POPBP = 0x08, None, PopBp;
    POPSP = 0x09, None, PopSp;
    POPSLR = 0x0a, None, Sleep;
    DUP = 0x20, None, Duplicate(Word);
    DUPS = 0x21, None, Duplicate(Text);
    DUPL = 0x22, None, Duplicate(List);
    DUPV = 0x23, None, Duplicate(Vector);
    DUPQ = 0x24, None, Duplicate(Rotation);
    STORE = 0x30, Local, Store(Word);
    STORES = 0x31, Local, Store(Text);
    STOREL = 0x32, Local, Store(List);
    STOREV = 0x33, Local, Store(Vector);
    STOREQ = 0x34, Local, Store(Rotation);
    STOREG = 0x35, Global, Store(Word);
    STOREGS = 0x36, Global, Store(Text);
    STOREGL = 0x37, Global, Store(List);
    STOREGV = 0x38, Global, Store(Vector);
    STOREGQ = 0x39, Global, Store(Rotation);
    LOADP = 0x3a, Local, PopInto(Word);
    LOADSP = 0x3b, Local, PopInto(Text);
    LOADLP = 0x3c, Local, PopInto(List);
    LOADVP = 0x3d, Local, PopInto(Vector);
    LOADQP = 0x3e, Local, PopInto(Rotation);
    LOADGP = 0x3f, Global, PopInto(Word);
    LOADGSP = 0x40, Global, PopInto(Text);
    LOADGLP = 0x41, Global, PopInto(List);
    LOADGVP = 0x42, Global, PopInto(Vector);
    LOADGQP = 0x43, Global, PopInto(Rotation);
    PUSH = 0x50, Local, Push(Word);
    PUSHS = 0x51, Local, Push(Text);
    PUSHL = 0x52, Local, Push(List);
    PUSHV = 0x53, Local, Push(Vector);
    PUSHQ = 0x54, Local, Push(Rotation);
    PUSHG = 0x55, Global, Push(Word);
    PUSHGS = 0x56, Global, Push(Text);
    PUSHGL = 0x57, Global, Push(List);
    PUSHGV = 0x58, Global, Push(Vector);
    PUSHGQ = 0x59, Global, Push(Rotation);
    PUSHIP = 0x5a, None, PushIp;
    PUSHBP = 0x5b, None, PushBp;
    PUSHSP = 0x5c, None, PushSp;
    PUSHARGB = 0x5d, Byte, PushConstant;
    PUSHARGI = 0x5e, Integer, PushConstant;
    PUSHARGF = 0x5f, Float, PushConstant;
    PUSHARGS = 0x60, Text, PushConstant;
    PUSHARGV = 0x61, Vector, PushConstant;
    PUSHARGQ = 0x62, Rotation, PushConstant;
    PUSHE = 0x63, None, PushZero(Word);
    PUSHEV = 0x64, None, PushZero(Vector);
    PUSHEQ = 0x65, None, PushZero(Rotation);
    PUSHARGE = 0x66, Integer, PushZeroBytes;
    ADD = 0x70, Byte, Binary(Add);
    SUB = 0x71, Byte, Binary(Sub);
    MUL = 0x72, Byte, Binary(Mul);
    DIV = 0x73, Byte, Binary(Div);
    MOD = 0x74, Byte, Binary(Mod);
    EQ = 0x75, Byte, Binary(Eq);
    NEQ = 0x76, Byte, Binary(Neq);
    LEQ = 0x77, Byte, Binary(Leq);
    GEQ = 0x78, Byte, Binary(Geq);
    LESS = 0x79, Byte, Binary(Less);
    GREATER = 0x7a, Byte, Binary(Greater);
    BITAND = 0x7b, None, Binary(BitAnd);
    BITOR = 0x7c, None, Binary(BitOr);
    BITXOR = 0x7d, None, Binary(BitXor);
    BOOLAND = 0x7e, None, Binary(BoolAnd);
    BOOLOR = 0x7f, None, Binary(BoolOr);
    NEG = 0x80, Byte, Negate;
    BITNOT = 0x81, None, BitNot;
    BOOLNOT = 0x82, None, BoolNot;
    JUMP = 0x90, Jump, Jump;
    JUMPIF = 0x91, Branch, Branch(true);
    JUMPNIF = 0x92, Branch, Branch(false);
    STATE = 0x93, State, State;
    CALL = 0x94, Function, Call;
    RETURN = 0x95, None, Return;
    CAST = 0xa0, Byte, Cast;
    STACKTOS = 0xb0, None, StackToText;
    STACKTOL = 0xb1, Integer, StackToList;
    PRINT = 0xc0, Byte, Print;
    CALLLIB = 0xd0, ShortBuiltin, CallBuiltin;
    CALLLIB_TWO_BYTE = 0xd1, Builtin, CallBuiltin;
    SHL = 0xe0, None, Binary(Shl);
    SHR = 0xe1, None, Binary(Shr);
}

impl Opcode {
    /// The opcode that pushes an untyped zero of that type's size.
    pub fn zero_of(ty: Type) -> Opcode {
        match ty {
            Type::Vector => Opcode::PUSHEV,
            Type::Rotation => Opcode::PUSHEQ,
            _ => Opcode::PUSHE,
        }
    }

    /// The opcode that performs `operation` with an operand of this format.
    pub fn find(operation: Operation, format: Format) -> Option<Opcode> {
        static BY_MEANING: LazyLock<FxHashMap<(Operation, Format), Opcode>> =
            LazyLock::new(|| Opcode::ALL.iter().map(|&it| ((it.operation(), it.format()), it)).collect());
        BY_MEANING.get(&(operation, format)).copied()
    }
}

show_by_name!(Opcode: Display);
