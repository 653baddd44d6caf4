//! A table written as a list of tables, and the reverse.

use proofmark::Policy;

#[track_caller]
fn refused(text: &str) -> (String, String) {
    let error = Policy::parse(text.as_bytes()).expect_err(text);
    (error.message, error.hint.unwrap())
}

#[track_caller]
fn assert_told(text: &str, line: usize, what: &str, fix: &str) {
    let (message, hint) = refused(text);
    assert!(message.starts_with(&format!("line {line},")) && message.ends_with(what), "{text}: {message}");
    assert_eq!(hint, fix, "{text}");
}

#[test]
fn a_table_in_double_brackets_is_named_whatever_it_holds() {
    let tables = "tools approvals approvers witness sandbox allow agent scope compare reviewers agent.schemas";
    for table in tables.split(' ') {
        for keys in ["", "model = 'a/b'", "connectors = ['a']"] {
            let (what, fix) =
                (format!("`{table}` is one table, not a list"), format!("write [{table}]: there is only one"));
            assert_told(&format!("# Rules.\n[[{table}]]\n{keys}"), 2, &what, &fix);
        }
    }
    let in_section = "[[when]]\nagents = 'a'\n[[when.agent]]\nkind = 'saved'";
    assert_told(in_section, 3, "`when.agent` is one table, not a list", "write [when.agent]: there is only one");
}

#[test]
fn a_list_of_tables_in_single_brackets_is_named() {
    let lists = "state recompute sequence values leaks accept when approvers.rules compare.ignore";
    for list in lists.split(' ') {
        let what = format!("`{list}` is a list of tables, not one table");
        assert_told(&format!("[{list}]\nname = 'a'"), 1, &what, &format!("write [[{list}]]: there can be several"));
        assert_told(&format!("[{list}]\n[{list}]"), 2, "is given twice", &format!("write [[{list}]] each time"));
    }
    let what = "`when` is a list of tables, not one table";
    assert_told("[when.agent]\nkind = 'saved'", 1, what, "write [[when]] and its keys above this line");
    assert_told("when = { agents = 'a' }", 1, what, "put it in square brackets");
}

#[test]
fn a_plain_list_does_not_pass_for_a_table_with_no_rules() {
    for (text, line, table) in [
        ("allow = []", 1, "allow"),
        ("approvals = ['accept']", 1, "approvals"),
        ("[[when]]\nagents = ['a']\nsandbox = []", 3, "when.sandbox"),
    ] {
        let fix = format!("write [{table}] on a line of its own, and its keys below that");
        assert_told(text, line, "is one table, not a list", &fix);
    }
    Policy::parse(b"state = []\n[sandbox]\nallow = []\n[[when]]\nagents = ['a']\n[when.allow]\ntools = []").unwrap();
}

#[test]
fn a_key_that_is_written_as_a_table_is_named() {
    for text in ["[tools.read]", "[[tools.read]]"] {
        assert_eq!(refused(text).1, "`read` is no table: write it as read = …");
    }
}
