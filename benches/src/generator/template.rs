//! The notation of `templates.txt`, whose head explains it.

pub(super) type Family = Vec<Template>;

#[derive(Clone)]
pub(super) struct Template {
    pub(super) parts: Vec<Part>,
    pub(super) may_be_spoilt: bool,
}

#[derive(Clone)]
pub(super) enum Part {
    Word(&'static str),
    Value(&'static str),
    Choice {
        choices: Vec<Vec<Part>>,
        is_optional: bool,
    },
    Repeat(Vec<Part>),
}

pub(super) fn parse(text: &'static str) -> Vec<Family> {
    let mut families = Vec::<Family>::new();
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        match (families.last_mut(), line.split_once(' ')) {
            (Some(family), Some((weight, mut rest))) if weight != "family" => {
                let template = Template {
                    parts: sequence(&mut rest),
                    may_be_spoilt: !weight.ends_with('!'),
                };
                assert!(rest.is_empty(), "unbalanced template: {line}");
                family.extend(std::iter::repeat_n(
                    template,
                    weight.trim_end_matches('!').parse().expect("a weight"),
                ));
            }
            _ => families.push(Family::new()),
        }
    }
    families
}

/// Reads parts, up to a bar or a closing bracket.
fn sequence(rest: &mut &'static str) -> Vec<Part> {
    let mut parts = Vec::new();
    loop {
        *rest = rest.trim_start();
        let word;
        (word, *rest) = rest.split_at(
            rest.find(|symbol| " |[](){}".contains(symbol))
                .unwrap_or(rest.len()),
        );
        if !word.is_empty() {
            parts.push(word.strip_prefix('$').map_or(Part::Word(word), Part::Value));
            continue;
        }
        let Some(opener) = rest.chars().next().filter(|&symbol| "[({".contains(symbol)) else {
            return parts;
        };
        let mut choices = Vec::new();
        while choices.is_empty() || rest.starts_with('|') {
            *rest = &rest[1..];
            choices.push(sequence(rest));
        }
        *rest = &rest[1..];
        let choice = Part::Choice {
            choices,
            is_optional: opener == '[',
        };
        parts.push(if opener == '{' {
            Part::Repeat(vec![choice])
        } else {
            choice
        });
    }
}
