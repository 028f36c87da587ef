//! Points on the Earth as the scores of a sorted set.
//!
//! Longitude and latitude are each cut into 2^26 steps, and a score interleaves their bits. So every square
//! cell, of any size, is one range of scores. A search reads the few cells that cover its area, and measures
//! the points in them on a sphere.

mod peer;

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;

pub use peer::{Bounds, Polygon};

/// The radius that Redis measures with, in metres.
const EARTH_RADIUS: f64 = 6_372_797.560_856;
/// Where the Web Mercator projection ends.
const LATITUDE_LIMIT: f64 = 85.051_128_78;
const LONGITUDE_LIMIT: f64 = 180.0;
const STEPS: u32 = 1 << 26;
/// A search takes the smallest cells of which no more than this many cover its area.
const MOST_CELLS: usize = 16;
/// The order of an unsorted reply, as cells to the east and to the north of the centre's.
const TOUR: [(i32, i32); 9] = [
    (0, 0),
    (0, 1),
    (0, -1),
    (1, 0),
    (-1, 0),
    (1, 1),
    (-1, 1),
    (1, -1),
    (-1, -1),
];

/// In degrees.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

/// The upper limit itself falls in an extra step, after the last.
fn step_of(degrees: f64, limit: f64) -> u32 {
    ((degrees + limit) / (2.0 * limit) * f64::from(STEPS)) as u32
}

fn middle_of(step: u32, limit: f64) -> f64 {
    let edge = |step: f64| step / f64::from(STEPS) * (2.0 * limit) - limit;
    ((edge(step.into()) + edge(f64::from(step) + 1.0)) / 2.0).clamp(-limit, limit)
}

fn interleave(column: u32, row: u32) -> u64 {
    (0..32)
        .map(|bit| u64::from((column >> bit & 1) << 1 | row >> bit & 1) << (2 * bit))
        .sum()
}

fn even_bits(bits: u64) -> u32 {
    (0..32)
        .map(|bit| (bits >> (2 * bit) & 1) << bit)
        .sum::<u64>() as u32
}

/// When Redis comes to a score, in a search around `centre` with cells of 2 to the `shift` steps.
fn turn(score: u64, centre: Point, shift: u32) -> usize {
    let lands = |bits: u64, degrees: f64, limit: f64, by: i32| {
        let cell = (step_of(degrees, limit) >> shift).wrapping_add_signed(by);
        cell % (STEPS >> shift) == even_bits(bits) >> shift
    };
    let is_there = |&(east, north): &(i32, i32)| {
        lands(score >> 1, centre.longitude, LONGITUDE_LIMIT, east)
            && lands(score, centre.latitude, LATITUDE_LIMIT, north)
    };
    TOUR.iter().position(is_there).unwrap_or(TOUR.len())
}

impl Point {
    pub fn is_on_the_map(self) -> bool {
        self.longitude.abs() <= LONGITUDE_LIMIT && self.latitude.abs() <= LATITUDE_LIMIT
    }

    pub fn score(self) -> f64 {
        interleave(
            step_of(self.longitude, LONGITUDE_LIMIT),
            step_of(self.latitude, LATITUDE_LIMIT),
        ) as f64
    }

    pub fn of(score: f64) -> Self {
        let (column, row) = (even_bits(score as u64 >> 1), even_bits(score as u64));
        Self {
            longitude: middle_of(column, LONGITUDE_LIMIT),
            latitude: middle_of(row, LATITUDE_LIMIT),
        }
    }

    /// The standard geohash, which reaches the poles. There are bits for ten letters, and Redis adds a zero.
    pub fn geohash(self) -> Vec<u8> {
        let bits = interleave(
            step_of(self.longitude, LONGITUDE_LIMIT),
            step_of(self.latitude, 90.0),
        );
        let letter = |position: usize| {
            b"0123456789bcdefghjkmnpqrstuvwxyz"[(bits >> (47 - 5 * position)) as usize % 32]
        };
        (0..10).map(letter).chain(*b"0").collect()
    }

    /// In metres, by the haversine formula.
    pub fn distance(self, other: Self) -> f64 {
        let (from, to) = (self.latitude.to_radians(), other.latitude.to_radians());
        let across = ((other.longitude.to_radians() - self.longitude.to_radians()) / 2.0).sin();
        if across == 0.0 {
            return EARTH_RADIUS * (to - from).abs();
        }
        let along = ((to - from) / 2.0).sin();
        2.0 * EARTH_RADIUS
            * (along * along + from.cos() * to.cos() * across * across)
                .sqrt()
                .min(1.0)
                .asin()
    }
}

/// In metres.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Circle {
        radius: f64,
    },
    /// Its width is measured at the latitude of each point.
    Box {
        width: f64,
        height: f64,
    },
}

impl Shape {
    /// How far a point is from the centre, if it is inside.
    pub fn measure(self, centre: Point, position: Point) -> Option<f64> {
        match self {
            Self::Circle { radius } => {
                Some(centre.distance(position)).filter(|&distance| distance <= radius)
            }
            Self::Box { width, height } => {
                let corner = Point {
                    longitude: centre.longitude,
                    ..position
                };
                (corner.distance(centre) <= height / 2.0
                    && position.distance(corner) <= width / 2.0)
                    .then(|| centre.distance(position))
            }
        }
    }

    /// How far it reaches in longitude and in latitude, in degrees.
    fn reach(self, centre: Point) -> (f64, f64) {
        let latitude = centre.latitude.abs().to_radians();
        // Half the longitude that an arc spans at a latitude, unless that takes in a pole.
        let spanned = |arc: f64, latitude: f64| {
            (arc + latitude < FRAC_PI_2).then(|| (arc.sin() / latitude.cos()).asin())
        };
        let (across, along) = match self {
            Self::Circle { radius } => (
                spanned(radius / EARTH_RADIUS, latitude),
                radius / EARTH_RADIUS,
            ),
            Self::Box { width, height } => {
                let along = height / 2.0 / EARTH_RADIUS;
                let narrowest = (latitude + along).min(LATITUDE_LIMIT.to_radians());
                (
                    spanned(width / 4.0 / EARTH_RADIUS, narrowest).map(|half| 2.0 * half),
                    along,
                )
            }
        };
        (
            across.map_or(LONGITUDE_LIMIT, f64::to_degrees),
            along.to_degrees(),
        )
    }

    /// Ranges of scores, apart from each other, that hold every point inside. They come in the order in which Redis would
    /// reach them, and then those that it would miss.
    pub fn cover(self, centre: Point) -> Vec<Range<u64>> {
        let steps = |from: f64, to: f64, limit: f64| {
            // A step to spare on each side allows for rounding.
            (from <= limit && to >= -limit).then(|| {
                (
                    step_of(from, limit).saturating_sub(1),
                    step_of(to.min(limit), limit) + 1,
                )
            })
        };
        let (across, along) = self.reach(centre);
        let (west, east) = (centre.longitude - across, centre.longitude + across);
        let columns =
            [-360.0, 0.0, 360.0].map(|turn| steps(west + turn, east + turn, LONGITUDE_LIMIT));
        let rows = steps(
            centre.latitude - along,
            centre.latitude + along,
            LATITUDE_LIMIT,
        );
        let cells = |shift: u32| {
            let coarse = move |(first, last): (u32, u32)| first >> shift..=last >> shift;
            let columns = columns.into_iter().flatten().flat_map(coarse);
            columns.flat_map(move |column| {
                rows.into_iter()
                    .flat_map(coarse)
                    .map(move |row| interleave(column, row))
            })
        };
        let finest = rows.map_or(0, |(first, last)| (last - first).ilog2().saturating_sub(2));
        let shift = (finest..27)
            .find(|&shift| cells(shift).nth(MOST_CELLS).is_none())
            .unwrap_or(27);
        let mut cells: Vec<_> = cells(shift).collect();
        let coarse = Bounds::of(self, centre).shift();
        cells.sort_by_cached_key(|&cell| (turn(cell << (2 * shift), centre, coarse), cell));
        cells.dedup();
        let runs = cells.chunk_by(|cell, next| cell + 1 == *next);
        runs.map(|run| run[0] << (2 * shift)..(run[run.len() - 1] + 1) << (2 * shift))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use mortise_encodings::Rng;

    use super::*;

    #[test]
    fn a_cover_misses_nothing_across_the_date_line_or_near_the_poles() {
        let mut rng = Rng::new(3);
        // Half of them crowd towards the edges of the map, and some lie on them.
        let mut degrees = |limit: f64| {
            let inset = (rng.below(1000) as f64 / 1000.0).powi([1, 6][rng.below(2)]);
            limit * (1.0 - inset) * [-1.0, 1.0][rng.below(2)]
        };
        let scores: Vec<_> = (0..900)
            .map(|_| {
                Point {
                    longitude: degrees(180.0),
                    latitude: degrees(LATITUDE_LIMIT),
                }
                .score()
            })
            .collect();
        let (positions, mut found) = (
            scores
                .iter()
                .map(|&score| Point::of(score))
                .collect::<Vec<_>>(),
            0,
        );
        for (index, &centre) in positions.iter().enumerate() {
            let size = 3_f64.powi(index as i32 / 2 % 18) - 1.0;
            let shape = [
                Shape::Circle { radius: size },
                Shape::Box {
                    width: size,
                    height: size / 3.0,
                },
            ][index % 2];
            let mut cover = shape.cover(centre);
            cover.sort_by_key(|range| range.start);
            assert!(cover.is_sorted_by(|one, next| one.end <= next.start));
            for (&score, position) in scores
                .iter()
                .zip(&positions)
                .filter(|(_, position)| shape.measure(centre, **position).is_some())
            {
                assert!(
                    cover.iter().any(|range| range.contains(&(score as u64))),
                    "{shape:?} at {centre:?} misses {position:?}"
                );
                found += 1;
            }
        }
        assert!(found > 100_000, "{found}");
    }
}
