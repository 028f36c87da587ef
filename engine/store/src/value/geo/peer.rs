//! The cells that Redis and Valkey search, and Valkey's polygons.
//!
//! They read the centre's cell and up to eight around it, which can miss points near a pole or at longitude 180. A search
//! from their AOF or replication stream must miss the same points.

use std::ops::Range;

use super::{
    EARTH_RADIUS, LATITUDE_LIMIT, LONGITUDE_LIMIT, Point, STEPS, Shape, TOUR, interleave, step_of,
};

/// Half the width of the Web Mercator projection, in metres.
const HALF_MERCATOR: f64 = 20_037_726.37;

/// The longitudes or the latitudes that a search area spans, in degrees.
#[derive(Clone, Copy)]
struct Span {
    low: f64,
    centre: f64,
    high: f64,
    /// Where the map ends.
    limit: f64,
}

impl Span {
    fn around(centre: f64, reach: f64, limit: f64) -> Self {
        Self {
            low: centre - reach,
            centre,
            high: centre + reach,
            limit,
        }
    }

    /// The cell that lies `by` cells from the centre's, wrapping round the map. A cell is 2 to the `shift` steps wide.
    fn cell(self, shift: u32, by: i32) -> u32 {
        let own = step_of(self.centre, self.limit) >> shift;
        if by == 0 {
            own
        } else {
            own.wrapping_add_signed(by) % (STEPS >> shift)
        }
    }

    /// Where a cell begins, in degrees.
    fn edge(self, cell: u32, shift: u32) -> f64 {
        f64::from(cell) / f64::from(STEPS >> shift) * 2.0 * self.limit - self.limit
    }

    /// Whether it goes on past the cells beside the centre's.
    fn exceeds_neighbours(self, shift: u32) -> bool {
        self.edge(self.cell(shift, 1) + 1, shift) < self.high
            || self.edge(self.cell(shift, -1), shift) > self.low
    }

    /// Whether it ends inside the centre's cell, in the direction `by`.
    fn ends_before(self, shift: u32, by: i32) -> bool {
        let own = self.cell(shift, 0);
        by < 0 && self.edge(own, shift) < self.low
            || by > 0 && self.edge(own + 1, shift) > self.high
    }
}

/// The bounding box of a search area.
pub struct Bounds {
    longitudes: Span,
    latitudes: Span,
    /// The metres from the centre to the furthest point.
    radius: f64,
}

impl Bounds {
    pub fn of(shape: Shape, centre: Point) -> Self {
        let (across, along, radius) = match shape {
            Shape::Circle { radius } => (radius, radius, radius),
            Shape::Box { width, height } => (width / 2.0, height / 2.0, width.hypot(height) / 2.0),
        };
        let along = (along / EARTH_RADIUS).to_degrees();
        let across = (across / EARTH_RADIUS / (centre.latitude.abs() + along).to_radians().cos())
            .to_degrees();
        Self {
            longitudes: Span::around(centre.longitude, across, LONGITUDE_LIMIT),
            latitudes: Span::around(centre.latitude, along, LATITUDE_LIMIT),
            radius,
        }
    }

    /// The cells are 2 to this power steps wide.
    pub(super) fn shift(&self) -> u32 {
        let is_past = |&parallel: &f64| self.latitudes.centre.abs() > parallel && self.radius > 0.0;
        let widenings = [66.0, 80.0].into_iter().filter(is_past).count();
        let halvings = (HALF_MERCATOR / self.radius).log2().ceil() - 1.0 - widenings as f64;
        let shift = 26 - halvings.clamp(1.0, 26.0) as u32;
        let is_small =
            self.longitudes.exceeds_neighbours(shift) || self.latitudes.exceeds_neighbours(shift);
        (shift + u32::from(is_small)).min(25)
    }

    /// The ranges of scores that a peer reads, in its order.
    pub fn peer_cover(&self) -> Vec<Range<u64>> {
        let shift = self.shift();
        let mut ranges = Vec::new();
        for (east, north) in TOUR {
            let is_outside = self.longitudes.ends_before(shift, east)
                || self.latitudes.ends_before(shift, north);
            // Of the largest cells, none is left out.
            if !is_outside || shift == 25 {
                let cell = interleave(
                    self.longitudes.cell(shift, east),
                    self.latitudes.cell(shift, north),
                );
                ranges.push(cell << (2 * shift)..(cell + 1) << (2 * shift));
            }
        }
        ranges.dedup();
        ranges
    }
}

/// The vertices of a polygon whose edges are straight in longitude and latitude.
pub struct Polygon(pub Vec<Point>);

impl Polygon {
    /// The mean of the vertices on the sphere, from which distances are measured.
    pub fn centre(&self) -> Point {
        let [mut x, mut y, mut z] = [0.0; 3];
        for vertex in &self.0 {
            let (longitude, latitude) =
                (vertex.longitude.to_radians(), vertex.latitude.to_radians());
            x += latitude.cos() * longitude.cos();
            y += latitude.cos() * longitude.sin();
            z += latitude.sin();
        }
        // `to_degrees` multiplies, which can round differently, and stored distances must match to the last bit.
        let degree = 1_f64.to_radians();
        Point {
            longitude: y.atan2(x) / degree,
            latitude: z.atan2((x * x + y * y).sqrt()) / degree,
        }
    }

    /// By the even-odd rule: a line from the point to the east crosses an odd number of edges.
    pub fn contains(&self, point: Point) -> bool {
        let previous = self.0.last().into_iter().chain(&self.0);
        let is_crossed = |(from, to): &(&Point, &Point)| {
            let width = to.longitude - from.longitude;
            let crossing = width * (point.latitude - from.latitude) / (to.latitude - from.latitude)
                + from.longitude;
            (from.latitude > point.latitude) != (to.latitude > point.latitude)
                && point.longitude < crossing
        };
        self.0.iter().zip(previous).filter(is_crossed).count() % 2 == 1
    }

    pub fn bounds(&self) -> Bounds {
        let centre = self.centre();
        let span = |coordinate: fn(&Point) -> f64, limit: f64| Span {
            low: self.0.iter().map(coordinate).fold(limit, f64::min),
            centre: coordinate(&centre),
            high: self.0.iter().map(coordinate).fold(-limit, f64::max),
            limit,
        };
        let longitudes = span(|point| point.longitude, LONGITUDE_LIMIT);
        let latitudes = span(|point| point.latitude, LATITUDE_LIMIT);
        let mut radius = 0_f64;
        for longitude in [longitudes.low, longitudes.high] {
            for latitude in [latitudes.low, latitudes.high] {
                radius = radius.max(centre.distance(Point {
                    longitude,
                    latitude,
                }));
            }
        }
        Bounds {
            longitudes,
            latitudes,
            radius,
        }
    }
}
