//! The number types of kernels. The host holds each value as an `f64`, which holds all of them exactly.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    F16,
    Bf16,
    F32,
    F64,
    I8,
    I32,
    /// The checks keep to values below 2^53.
    I64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Rounding {
    Even,
    Zero,
}

/// Exact from 2^-1074 to 2^1023, which `powi` does not promise to be.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(if exponent >= -1022 { ((exponent + 1023) as u64) << 52 } else { 1 << (exponent + 1074) })
}

/// Equal with the sign of zero, or both NaN.
pub fn identical(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

impl Type {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// A float's fraction bits and largest exponent.
    fn layout(self) -> Option<(i32, i32)> {
        match self {
            Self::F16 => Some((10, 15)),
            Self::Bf16 => Some((7, 127)),
            Self::F32 => Some((23, 127)),
            Self::F64 => Some((52, 1023)),
            Self::I8 | Self::I32 | Self::I64 => None,
        }
    }

    pub fn largest(self) -> f64 {
        match self.layout() {
            Some((fraction, top)) => (2.0 - power_of_two(-fraction)) * power_of_two(top),
            None => power_of_two(8 * self.bytes() as i32 - 1) - 1.0,
        }
    }

    pub fn smallest_normal(self) -> f64 {
        self.layout().map_or(1.0, |(_, top)| power_of_two(1 - top))
    }

    pub fn is_subnormal(self, value: f64) -> bool {
        value != 0.0 && value.abs() < self.smallest_normal()
    }

    /// The gap between neighbouring values; at a power of two, the wider one.
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        self.layout().map_or(1.0, |(fraction, top)| power_of_two(exponent.clamp(1 - top, top) - fraction))
    }

    pub fn nearest(self, value: f64) -> f64 {
        self.round(value, Rounding::Even)
    }

    /// Rounds once. Integers saturate, and take NaN as zero.
    pub fn round(self, value: f64, rounding: Rounding) -> f64 {
        let (ulp, largest) = (self.ulp(value), self.largest());
        let rounded = match rounding {
            Rounding::Even => (value / ulp).round_ties_even() * ulp,
            Rounding::Zero => (value / ulp).trunc() * ulp,
        };
        if self.layout().is_none() {
            rounded.clamp(-largest - 1.0, largest) as i64 as f64
        } else if !value.is_finite() || rounded.abs() <= largest {
            rounded
        } else {
            (if rounding == Rounding::Even { f64::INFINITY } else { largest }).copysign(value)
        }
    }

    /// How many ulp a result is from a reference that may be more precise than this type.
    pub fn ulp_error(self, actual: f64, reference: f64) -> f64 {
        if identical(actual, self.nearest(reference)) && !actual.is_finite() {
            return 0.0;
        }
        if actual.is_nan() || !reference.is_finite() {
            return f64::INFINITY;
        }
        let (ulp, largest) = (self.ulp(reference), self.largest());
        // OpenCL lets a result overflow within its bound, as if infinity were the next value.
        let steps = if actual.is_infinite() {
            (largest / ulp + self.ulp(largest) / ulp).copysign(actual)
        } else {
            actual / ulp
        };
        (steps - reference / ulp).abs()
    }

    /// The bits of a value that this type holds.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 if value.is_nan() => 0x7e00,
            Self::F16 => {
                // Scaling lines f16's exponents up with f64's, subnormals included.
                let magnitude = ((value.abs() * power_of_two(-1008)).to_bits() >> 42).min(0x7c00);
                u64::from(value.is_sign_negative()) << 15 | magnitude
            }
            Self::Bf16 => Self::F32.encode(value) >> 16,
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::I8 | Self::I32 | Self::I64 => value as i64 as u64,
        }
    }

    /// The value of the low bits.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => {
                let magnitude = match bits & 0x7fff {
                    0x7c00 => f64::INFINITY,
                    0x7c01.. => f64::NAN,
                    finite => f64::from_bits(finite << 42) * power_of_two(1008),
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
            Self::Bf16 => Self::F32.decode(bits << 16),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::I8 => (bits as i8).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => bits as i64 as f64,
        }
    }

    /// A value that this type holds, with a float's bits so that it can be reproduced.
    pub fn show(self, value: f64) -> String {
        let (bits, digits) = (self.encode(value), 2 * self.bytes());
        match self {
            Self::I8 | Self::I32 | Self::I64 => value.to_string(),
            _ if !value.is_finite() => value.to_string(),
            Self::F64 => format!("{value:?} (0x{bits:0digits$x})"),
            Self::F16 | Self::Bf16 | Self::F32 => format!("{:?} (0x{bits:0digits$x})", value as f32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Rounding::*, Type::*, *};

    #[test]
    fn every_16_bit_value_survives_the_host() {
        for (ty, bits, value) in [
            (F16, 0x3c00, 1.0),
            (F16, 0xfbff, -65504.0),
            (F16, 0x0001, 5.960464477539063e-8),
            (F16, 0x7c00, f64::INFINITY),
            (Bf16, 0xc049, -3.140625),
        ] {
            assert_eq!(ty.decode(bits), value);
        }
        for (ty, bits) in [F16, Bf16].into_iter().flat_map(|ty| (0..=0xffff).map(move |bits| (ty, bits))) {
            let value = ty.decode(bits);
            assert!(identical(ty.nearest(value), value) && identical(ty.decode(ty.encode(value)), value));
            assert!(value.is_nan() || ty.encode(value) == bits);
        }
    }

    #[test]
    fn rounding_happens_once_and_ties_go_to_even() {
        let step = power_of_two(-10);
        for (ty, value, rounding, rounded) in [
            (F16, 1.0 + step / 2.0, Even, 1.0),
            (F16, 1.0 + step * 1.5, Even, 1.0 + 2.0 * step),
            // Through f32 this would become a tie and go down.
            (F16, 1.0 + step / 2.0 + power_of_two(-40), Even, 1.0 + step),
            (F16, 65519.9, Even, 65504.0),
            (F16, 65520.0, Even, f64::INFINITY),
            (F16, -1e9, Zero, -65504.0),
            (F16, f64::INFINITY, Zero, f64::INFINITY),
            (F16, -power_of_two(-25), Even, -0.0),
            (I8, 2.5, Even, 2.0),
            (I8, -0.4, Even, 0.0),
            (I8, -300.0, Even, -128.0),
            (I32, 3e9, Zero, 2147483647.0),
            (I32, f64::NAN, Even, 0.0),
        ] {
            assert!(identical(ty.round(value, rounding), rounded), "{ty} {value} {rounding}");
        }
    }

    proptest::proptest! {
        #[test]
        fn rounding_to_f32_agrees_with_the_processor(fraction in -2.0..2.0_f64, exponent in -160..140) {
            let value = fraction * power_of_two(exponent);
            assert!(identical(F32.nearest(value), (value as f32).into()));
        }
    }

    #[test]
    fn error_is_counted_in_the_references_ulp() {
        let (step, infinity) = (power_of_two(-23), f64::INFINITY);
        for (ty, actual, reference, error) in [
            (F32, 1.0 + 3.0 * step, 1.0 + step / 4.0, 2.75),
            (F32, 1.0, 1.0 - step, 2.0),
            (F32, 0.0, power_of_two(-147), 4.0),
            (F64, 5e-324, 0.0, 1.0),
            (F16, infinity, 65504.0, 1.0),
            (F16, infinity, 1e9, 0.0),
            (F64, infinity, f64::MAX, 1.0),
            (F32, -infinity, infinity, infinity),
            (F32, f64::NAN, f64::NAN, 0.0),
            (F32, f64::NAN, 1.0, infinity),
            (F32, 1.0, f64::NAN, infinity),
        ] {
            assert_eq!(ty.ulp_error(actual, reference), error, "{ty} {actual} {reference}");
        }
    }
}
