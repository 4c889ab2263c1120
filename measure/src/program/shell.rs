//! Finds what a command expects of a shell, which never sees it.

/// The first operator that stands outside quotes. Those that are usual inside an argument, as in
/// `-DFLAGS=A|B`, `-DLIST=a;b` or `vector<int>`, are none.
pub(super) fn operator(command: &str) -> Option<&'static str> {
    let bare = without_quoted(command);
    let mut words = bare.split_whitespace();
    words.find_map(|word| {
        let anywhere = ["&&", "||", "$(", "`"].into_iter();
        let is_argument = word.starts_with('-') || word.contains('=');
        let is_paired = word.matches('<').count() == word.matches('>').count();
        let stands = |sign: &&str| {
            let is_bracket = is_paired && ["<", ">"].contains(sign);
            let is_at_edge = word.starts_with(sign) || word.ends_with(sign);
            !is_bracket && word.contains(sign) && (is_at_edge || !is_argument)
        };
        (anywhere.into_iter().find(|sign| word.contains(sign)))
            .or_else(|| [">", "<", "|", ";", "&"].into_iter().find(stands))
    })
}

/// The command with a letter in the place of each quoted or escaped character, and no comments.
fn without_quoted(command: &str) -> String {
    let (mut bare, mut quote) = (String::new(), None);
    let mut letters = command.chars();
    while let Some(letter) = letters.next() {
        bare.push(match (quote, letter) {
            (None | Some('"'), '\\') if letters.next() == Some('\n') => continue,
            (None | Some('"'), '\\') => 'q',
            (Some(open), _) => {
                quote = quote.filter(|_| letter != open);
                'q'
            }
            (None, '\'' | '"') => {
                quote = Some(letter);
                'q'
            }
            (None, '#') if bare.is_empty() || bare.ends_with(char::is_whitespace) => {
                letters.find(|&letter| letter == '\n');
                ' '
            }
            (None, _) => letter,
        });
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::operator;

    #[test]
    fn only_what_a_shell_would_act_on_is_an_operator() {
        for (command, found) in [
            ("make && ./k", Some("&&")),
            ("make T=4&&./k", Some("&&")),
            ("./k | tail", Some("|")),
            ("./k|tail", Some("|")),
            ("cd build; make", Some(";")),
            ("make T=4; ./k", Some(";")),
            ("./k 2>&1", Some(">")),
            ("./k >out", Some(">")),
            ("./k < in > out", Some("<")),
            ("./k &", Some("&")),
            ("make -j$(nproc)", Some("$(")),
            ("sh -c 'make && ./k | tail'", None),
            (r#"find . -exec k {} \; ">" '|'"#, None),
            ("cc -DFLAGS=A|B -DLIST=a;b -DT=vector<int> map<a,b>", None),
            ("./k # then | tail", None),
        ] {
            assert_eq!(operator(command), found, "{command}");
        }
    }
}
