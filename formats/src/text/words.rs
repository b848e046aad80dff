//! Splits a line into words, or into `key=value` pairs.

/// The items of a list such as `1 2`, `{1 2}` or `[[1, 2], [3, 4]]`.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter.is_whitespace() || "[]{},".contains(letter)).filter(|item| !item.is_empty())
}

pub struct Pair<'a> {
    pub key: &'a str,
    pub value: &'a str,
    /// The rest of the comment, from the `=` on and without it.
    pub onward: &'a str,
}

/// The `key=value` pairs of a comment. Other words are passed over.
pub fn pairs(comment: &str) -> Vec<Pair<'_>> {
    let mut pairs = Vec::new();
    let mut rest = comment.trim_start();
    while !rest.is_empty() {
        let (key, after) = take(rest, &[('"', '"')], |letter| letter.is_whitespace() || letter == '=');
        rest = after.trim_start();
        if let Some(after) = rest.strip_prefix('=') {
            let spaced = after.trim_start();
            let (value, after_value) =
                take(spaced, &[('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')], char::is_whitespace);
            // In `name= Lattice="..."` the first value is empty.
            let is_next_pair = spaced.len() < after.len() && value.contains('=') && spaced.starts_with(value);
            rest = if is_next_pair { spaced } else { after_value.trim_start() };
            let key = key.trim_start_matches(['#', ',', ';']);
            pairs.push(Pair { key, value: if is_next_pair { "" } else { value }, onward: after });
        }
    }
    pairs
}

/// The words of a line. One in double quotes may hold spaces.
pub fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let text = Some(rest.trim_start()).filter(|text| !text.is_empty())?;
        let word;
        (word, rest) = take(text, &[('"', '"')], char::is_whitespace);
        Some(word)
    })
}

/// Splits off what the first pair of `brackets` encloses or, if `text` starts with none, all up to a `stop`.
fn take<'a>(text: &'a str, brackets: &[(char, char)], stop: impl Fn(char) -> bool) -> (&'a str, &'a str) {
    let first = text.chars().next();
    if let Some(&(open, close)) = brackets.iter().find(|&&(open, _)| first == Some(open)) {
        let (mut depth, mut escaped) = (1_usize, false);
        for (at, letter) in text.char_indices().skip(1) {
            if !escaped && letter == close {
                depth -= 1;
            } else if !escaped && letter == open {
                depth += 1;
            }
            if depth == 0 {
                return (&text[1..at], &text[at + 1..]);
            }
            escaped = !escaped && letter == '\\';
        }
    }
    text.split_at(text.find(stop).unwrap_or(text.len()))
}
