//! `GEOSEARCH`, and the older commands that it replaces.

use std::ops::Range;

use mortise_encodings::zset::ZSet;
use mortise_store::value::geo::{Bounds, Point, Polygon, Shape};

use super::{distance_text, point, point_of, reply_point, unit};
use crate::commands::prelude::*;
use crate::commands::{partial_sort, zset};
use crate::protocol::number::parse_double;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Search,
    AroundPoint,
    AroundMember,
}

#[derive(Default)]
struct Query<'a> {
    centre: Option<Point>,
    /// With the metres in its unit.
    area: Option<(Shape, f64)>,
    /// Valkey's `BYPOLYGON`, in place of a centre and an area.
    polygon: Option<Polygon>,
    /// Whether it must find what Redis or Valkey has found.
    is_from_peer: bool,
    is_replayed: bool,
    order: Option<Direction>,
    count: Option<usize>,
    /// Whether any `count` points will do, and not only the nearest.
    takes_any: bool,
    with_distance: bool,
    with_score: bool,
    with_point: bool,
    destination: Option<&'a [u8]>,
    stores_distance: bool,
}

struct Found {
    member: Vec<u8>,
    score: f64,
    /// In the query's unit.
    distance: f64,
}

fn length(word: &[u8], name: &str) -> Result<f64, Error> {
    parse_double(word).ok_or_else(|| format!("ERR need numeric {name}").into())
}

fn circle(words: Args<'_>) -> Result<(Shape, f64), Error> {
    let radius = length(words[0], "radius")?;
    if radius < 0.0 {
        return Err(Error::new("ERR radius cannot be negative"));
    }
    unit(words[1]).map(|unit| {
        (
            Shape::Circle {
                radius: radius * unit,
            },
            unit,
        )
    })
}

fn rectangle(words: Args<'_>) -> Result<(Shape, f64), Error> {
    let (width, height) = (length(words[0], "width")?, length(words[1], "height")?);
    if width < 0.0 || height < 0.0 {
        return Err(Error::new("ERR height or width cannot be negative"));
    }
    unit(words[2]).map(|unit| {
        (
            Shape::Box {
                width: width * unit,
                height: height * unit,
            },
            unit,
        )
    })
}

fn polygon(options: &mut Options<'_>) -> Result<Polygon, Error> {
    let count = parse::at_least(
        3,
        options.value()?,
        "ERR a polygon must have at least 3 vertices",
    )?;
    options
        .values(count.saturating_mul(2))?
        .chunks(2)
        .map(point)
        .collect::<Result<_, _>>()
        .map(Polygon)
}

/// Where a member is. A key that is missing has no points to find, around any centre.
fn member(index: Option<&ZSet>, name: &[u8]) -> Result<Option<Point>, Error> {
    index
        .map(|_| {
            point_of(index, name).ok_or(Error::new("ERR could not decode requested zset member"))
        })
        .transpose()
}

impl<'a> Query<'a> {
    /// Reads the arguments after the source key. `command` is for the errors.
    fn parse(
        mut self,
        args: Args<'a>,
        form: Form,
        may_store: bool,
        index: Option<&ZSet>,
        command: &str,
    ) -> Result<Self, Error> {
        let (mut options, mut origin) = (Options::new(args), None);
        match (form, options.values([0, 4, 3][form as usize])?) {
            (Form::AroundPoint, words) => {
                (self.centre, self.area) = (Some(point(words)?), Some(circle(&words[2..])?))
            }
            (Form::AroundMember, words) if index.is_some() => {
                (self.centre, self.area) = (member(index, words[0])?, Some(circle(&words[1..])?));
            }
            _ => {}
        }
        while let Some(option) = options.keyword() {
            match (&*option, form, self.area) {
                (b"withdist", ..) => self.with_distance = true,
                (b"withhash", ..) => self.with_score = true,
                (b"withcoord", ..) => self.with_point = true,
                (b"any", ..) => self.takes_any = true,
                (b"asc", ..) => self.order = Some(Direction::Forward),
                (b"desc", ..) => self.order = Some(Direction::Backward),
                (b"count", ..) => {
                    let count = usize::try_from(options.int()?)
                        .ok()
                        .filter(|&count| count > 0);
                    self.count = Some(count.ok_or(Error::new("ERR COUNT must be > 0"))?);
                }
                (b"storedist", Form::Search, _) if may_store => self.stores_distance = true,
                (name @ (b"store" | b"storedist"), Form::AroundPoint | Form::AroundMember, _)
                    if may_store =>
                {
                    (self.destination, self.stores_distance) =
                        (Some(options.value()?), name == b"storedist");
                }
                (b"frommember", Form::Search, _) if origin != Some(Form::AroundPoint) => {
                    (self.centre, origin) =
                        (member(index, options.value()?)?, Some(Form::AroundMember));
                }
                (b"fromlonlat", Form::Search, _) if origin != Some(Form::AroundMember) => {
                    (self.centre, origin) =
                        (Some(point(options.values(2)?)?), Some(Form::AroundPoint));
                }
                (b"byradius", Form::Search, None | Some((Shape::Circle { .. }, _))) => {
                    self.area = Some(circle(options.values(2)?)?)
                }
                (b"bybox", Form::Search, None | Some((Shape::Box { .. }, _))) => {
                    self.area = Some(rectangle(options.values(3)?)?)
                }
                (b"bypolygon", Form::Search, None) if self.is_replayed && origin.is_none() => {
                    self.polygon = Some(polygon(&mut options)?)
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        let fault = if self.destination.is_some() && self.details() > 0 {
            let subject = if form == Form::Search {
                "GEOSEARCHSTORE"
            } else {
                "STORE option in GEORADIUS"
            };
            format!("ERR {subject} is not compatible with WITHDIST, WITHHASH and WITHCOORD options")
        } else if form == Form::Search && origin.is_none() && self.polygon.is_none() {
            format!("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for {command}")
        } else if form == Form::Search && self.area.is_none() && self.polygon.is_none() {
            format!("ERR exactly one of BYRADIUS and BYBOX can be specified for {command}")
        } else if self.takes_any && self.count.is_none() {
            "ERR the ANY argument requires COUNT argument".into()
        } else {
            return Ok(self);
        };
        Err(fault.into())
    }

    fn details(&self) -> usize {
        [self.with_distance, self.with_score, self.with_point]
            .map(usize::from)
            .iter()
            .sum()
    }

    fn find(&self, index: Option<&ZSet>) -> Vec<Found> {
        let mut found = match (index, &self.polygon, self.centre.zip(self.area)) {
            (Some(index), Some(polygon), _) => {
                let centre = polygon.centre();
                let measure = |point| polygon.contains(point).then(|| centre.distance(point));
                self.collect(index, polygon.bounds().peer_cover(), measure)
            }
            (Some(index), None, Some((centre, (shape, unit)))) => {
                let cover = if self.is_from_peer {
                    Bounds::of(shape, centre).peer_cover()
                } else {
                    shape.cover(centre)
                };
                self.collect(index, cover, |point| {
                    shape.measure(centre, point).map(|metres| metres / unit)
                })
            }
            _ => return Vec::new(),
        };
        let count = self.count.unwrap_or(usize::MAX);
        if let Some(order) = self.order.or(self
            .count
            .filter(|_| !self.takes_any)
            .map(|_| Direction::Forward))
        {
            let compare = |a: &Found, b: &Found| match order {
                Direction::Forward => a.distance.total_cmp(&b.distance),
                Direction::Backward => b.distance.total_cmp(&a.distance),
            };
            if self.is_from_peer && count < found.len() {
                partial_sort::sort_range(&mut found, 0..count, compare);
            } else {
                found.sort_by(compare);
            }
        }
        found.truncate(count);
        found
    }

    /// The points come as in Redis: cell by cell, and by score in each. `measure` gives the distance of one that is inside.
    fn collect(
        &self,
        index: &ZSet,
        cover: Vec<Range<u64>>,
        measure: impl Fn(Point) -> Option<f64>,
    ) -> Vec<Found> {
        let (mut found, enough) = (
            Vec::new(),
            self.count.filter(|_| self.takes_any).unwrap_or(usize::MAX),
        );
        for scores in cover {
            let first = index.count_below_score(scores.start as f64, false);
            let _ = index.walk(first, Direction::Forward, &mut |member, score| {
                let is_wanted = score < scores.end as f64 && found.len() < enough;
                if is_wanted && let Some(distance) = measure(Point::of(score)) {
                    found.push(Found {
                        member: member.to_vec(),
                        score,
                        distance,
                    });
                }
                go_on(is_wanted)
            });
        }
        found
    }

    fn reply(&self, reply: &mut ReplyWriter<'_>, found: &Found) {
        if self.details() > 0 {
            reply.array(1 + self.details());
        }
        reply.bulk(&found.member);
        if self.with_distance {
            reply.bulk(distance_text(found.distance));
        }
        if self.with_score {
            reply.int(found.score as i64);
        }
        if self.with_point {
            reply_point(reply, Point::of(found.score));
        }
    }
}

pub(super) fn run(
    cx: &mut Context<'_, '_>,
    mut args: Args<'_>,
    form: Form,
    may_store: bool,
) -> Outcome {
    let destination = (form == Form::Search && may_store)
        .then(|| args.split_off_first().copied())
        .flatten();
    let is_from_peer = cx.replays_peer();
    let is_replayed = cx.is_replayed();
    let index = cx.keys.get::<ZSet>(args[0])?;
    let query = Query {
        destination,
        is_from_peer,
        is_replayed,
        ..Query::default()
    }
    .parse(&args[1..], form, may_store, index, cx.name)?;
    let found = query.find(index);
    if let Some(destination) = query.destination {
        let encodings = &cx.config.encodings;
        let mut result = ZSet::new(found.len(), encodings);
        for member_point in &found {
            result.insert(
                &member_point.member,
                if query.stores_distance {
                    member_point.distance
                } else {
                    member_point.score
                },
                encodings,
            );
        }
        cx.limits().check_fits(result.memory())?;
        let event = if form == Form::Search {
            "geosearchstore"
        } else {
            "georadiusstore"
        };
        let mut key = cx.keys.write(destination);
        // A peer that ran the same search could find other points.
        zset::propagate_result(&key, &result, cx.config, cx.effects);
        key.count_elements(found.len())
            .set_result(result, Class::ZSET.event(event));
        cx.reply.count(found.len());
    } else {
        cx.reply.array(found.len());
        found
            .iter()
            .for_each(|member_point| query.reply(&mut *cx.reply, member_point));
    }
    Ok(())
}
