//! The standard layout.

use tidemill_lang::format;

#[test]
fn untidy_text_is_tidied() {
    for (untidy, tidy) in [
        ("", ""),
        (" \n\n", ""),
        ("\n\na=f( 1 ,k :- x [ 0 ] )\n\n\n\nb->c . d", "a = f(1, k: -x[0])\n\nb -> c.d\n"),
        ("param p :1 ..= 4=2", "param p: 1..=4 = 2\n"),
        ("a-[ 2 * p : [1,2] ] ->b when!c&&d", "a -[2*p:[1, 2]]-> b when !c && d\n"),
        ("a\n# why\n->b # what  \n      ->c", "a\n  # why\n  -> b # what\n  -> c\n"),
        ("if a{f()\n\n}\nelse{ }", "if a {\n  f()\n} else {}\n"),
        (
            "if a {\n} # no\nelse { # yes\n\n# end\n}",
            "if a {\n} # no\nelse { # yes\n\n  # end\n}\n",
        ),
        (
            "graph G (a ,\nb)in x{\n\tf([\n1,\n])\n}",
            "graph G(a,\n  b) in x {\n  f([\n    1,\n  ])\n}\n",
        ),
        ("f(\"{ a  +b :>4}  \", - [1][0])", "f(\"{ a  +b :>4}  \", - [1][0])\n"),
        ("\u{feff}a->b\r\nc->d\n", "\u{feff}a -> b\r\nc -> d\r\n"),
    ] {
        assert_eq!(format(untidy).unwrap(), tidy);
        assert_eq!(format(tidy).unwrap(), tidy);
    }
}

#[test]
fn a_file_with_mistakes_is_refused() {
    assert_eq!(format("a => b\nf(\n").unwrap_err().len(), 2);
}
