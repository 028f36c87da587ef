//! Sorted sets of points.

mod search;

use mortise_encodings::zset::ZSet;
use mortise_store::value::geo::Point;
use search::Form;

use super::prelude::*;
use super::zset::Add;

pub(super) const HANDLERS: &[Binding] = handlers! {
    "geoadd" => geoadd;
    "geopos" => geopos;
    "geohash" => geohash;
    "geodist" => geodist;
    "geosearch" => |cx, args| search::run(cx, args, Form::Search, false);
    "geosearchstore" => |cx, args| search::run(cx, args, Form::Search, true);
    "georadius" => |cx, args| search::run(cx, args, Form::AroundPoint, true);
    "georadius_ro" => |cx, args| search::run(cx, args, Form::AroundPoint, false);
    "georadiusbymember" => |cx, args| search::run(cx, args, Form::AroundMember, true);
    "georadiusbymember_ro" => |cx, args| search::run(cx, args, Form::AroundMember, false);
};

/// A longitude and a latitude.
fn point(words: Args<'_>) -> Result<Point, Error> {
    let point = Point {
        longitude: parse::double(words[0])?,
        latitude: parse::double(words[1])?,
    };
    if !point.is_on_the_map() {
        return Err(format!(
            "ERR invalid longitude,latitude pair {:.6},{:.6}",
            point.longitude, point.latitude
        )
        .into());
    }
    Ok(point)
}

/// The metres in a unit.
fn unit(word: &[u8]) -> Result<f64, Error> {
    match &*Keyword::of(word) {
        b"m" => Ok(1.0),
        b"km" => Ok(1000.0),
        b"ft" => Ok(0.3048),
        b"mi" => Ok(1609.34),
        _ => Err(Error::of(
            ErrorKind::Unsupported,
            "ERR unsupported unit provided. please use M, KM, FT, MI",
        )),
    }
}

fn point_of(index: Option<&ZSet>, member: &[u8]) -> Option<Point> {
    index?.score(member).map(Point::of)
}

fn reply_point(reply: &mut ReplyWriter<'_>, point: Point) {
    reply.array(2);
    reply.double(point.longitude);
    reply.double(point.latitude);
}

fn distance_text(distance: f64) -> String {
    format!("{distance:.4}")
}

fn geoadd(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let (mut add, mut rest) = (Add::default(), &args[1..]);
    while let [word, others @ ..] = rest {
        match &*Keyword::of(word) {
            b"nx" => add.nx = true,
            b"xx" => add.xx = true,
            b"ch" => add.counts_changes = true,
            _ => break,
        }
        rest = others;
    }
    let (index @ [_, ..], [], false) = (
        rest.as_chunks::<3>().0,
        rest.as_chunks::<3>().1,
        add.nx && add.xx,
    ) else {
        return Err(Error::SYNTAX);
    };
    let rows: Result<Vec<_>, Error> = index
        .iter()
        .map(|words| Ok((point(words)?.score(), words[2])))
        .collect();
    add.run(cx, args[0], &rows?)
}

fn geopos(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let index = cx.keys.get::<ZSet>(args[0])?;
    cx.reply.array(args.len() - 1);
    for member in &args[1..] {
        match point_of(index, member) {
            Some(point) => reply_point(&mut *cx.reply, point),
            None => cx.reply.null_array(),
        }
    }
    Ok(())
}

fn geohash(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let index = cx.keys.get::<ZSet>(args[0])?;
    cx.reply.array(args.len() - 1);
    args[1..].iter().for_each(|member| {
        cx.reply
            .bulk_or_null(point_of(index, member).map(Point::geohash))
    });
    Ok(())
}

fn geodist(cx: &mut Context<'_, '_>, args: Args<'_>) -> Outcome {
    let unit = match args[3..] {
        [] => 1.0,
        [word] => unit(word)?,
        _ => return Err(Error::SYNTAX),
    };
    let index = cx.keys.get::<ZSet>(args[0])?;
    let ends = point_of(index, args[1]).zip(point_of(index, args[2]));
    cx.reply
        .bulk_or_null(ends.map(|(from, to)| distance_text(from.distance(to) / unit)));
    Ok(())
}
