//! Pictures made of rectangles and lines of text, which is all that the figures need.

/// Coordinates are whole numbers, of which this many make a pixel.
pub const PIXEL: i32 = 10;

/// How many strengths a colour has, white included.
pub const SHADES: u8 = 25;

/// The figures' colours, which are also the report's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    Ink,
    Bar,
    Truth,
    Couplings,
    Contacts,
    Interchain,
    Homodimer,
    Site,
    Helix,
    Strand,
}

impl Colour {
    /// Each colour, with its name in the report's script and its red, green and blue.
    pub const ALL: [(Self, &str, u32); 10] = [
        (Self::Ink, "ink", 0x1d2430),
        (Self::Bar, "bar", 0x9aa6b6),
        (Self::Truth, "truth", 0xc9ced6),
        (Self::Couplings, "couplings", 0xd55e00),
        (Self::Contacts, "contacts", 0x0060b0),
        (Self::Interchain, "interchain", 0x0a8f8f),
        (Self::Homodimer, "homodimer", 0x8a3fa8),
        (Self::Site, "site", 0xb8336a),
        (Self::Helix, "helix", 0x009e73),
        (Self::Strand, "strand", 0xe6a700),
    ];

    /// The colour of a kind of map.
    pub fn named(name: &str) -> Self {
        Self::ALL.iter().find(|known| known.1 == name).map_or(Self::Ink, |known| known.0)
    }

    /// The colour thinned with white: all white at 0, and itself at 1.
    pub fn at(self, strength: f32) -> Paint {
        let shade = (strength.clamp(0.0, 1.0) * f32::from(SHADES - 1)).round();
        Paint(self as u8 * SHADES + shade as u8)
    }
}

/// A colour at some strength, as an index into one palette.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Paint(pub u8);

impl Paint {
    /// Red, green and blue.
    pub fn rgb(self) -> [u8; 3] {
        let [_, full @ ..] = Colour::ALL[usize::from(self.0 / SHADES)].2.to_be_bytes();
        let (shade, most) = (u32::from(self.0 % SHADES), u32::from(SHADES - 1));
        full.map(|value| 255 - (u32::from(255 - value) * shade / most) as u8)
    }

    /// As in CSS: `#rrggbb`.
    pub fn hex(self) -> String {
        let [red, green, blue] = self.rgb();
        format!("#{:06x}", u32::from_be_bytes([0, red, green, blue]))
    }
}

impl From<Colour> for Paint {
    fn from(colour: Colour) -> Self {
        colour.at(1.0)
    }
}

/// Which end of a text lies at its point.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// A picture on white. Later rectangles cover earlier ones, and text covers them all.
#[derive(Default)]
pub struct Drawing {
    pub width: i32,
    pub height: i32,
    /// Left, top, width and height.
    pub rectangles: Vec<([i32; 4], Paint)>,
    /// The point is half-way up the line.
    pub texts: Vec<([i32; 2], Anchor, String)>,
}

impl Drawing {
    pub fn fill(&mut self, rectangle: [i32; 4], paint: impl Into<Paint>) {
        self.rectangles.push((rectangle, paint.into()));
    }

    pub fn write(&mut self, point: [i32; 2], anchor: Anchor, text: impl ToString) {
        self.texts.push((point, anchor, text.to_string()));
    }
}
