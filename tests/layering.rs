//! Imports go one way: between the folders of `src`, and between the files inside some of them.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;

use crate::support::project;

/// A path from the crate's root, such as `["json", "scan", "Tape"]`.
type ItemPath = Vec<String>;

/// The code of each module, without its comments and its unit tests.
struct Modules(BTreeMap<ItemPath, String>);

impl Modules {
    /// Each file is named from `src`, as in `json/mod.rs`.
    fn new(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let module = |(file, text): (String, String)| {
            let path = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(String::from).collect();
            let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
            (path, regex!(r"(?m)^\s*//.*").replace_all(code, "").into_owned())
        };
        Self(files.into_iter().map(module).collect())
    }

    fn in_src() -> Self {
        let files = walkdir::WalkDir::new(project("src")).into_iter().map(|entry| entry.unwrap().into_path());
        Self::new(files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).map(|file| {
            let name = file.strip_prefix(project("src")).unwrap().to_str().unwrap().replace('\\', "/");
            (name, std::fs::read_to_string(file).unwrap().replace("\r\n", "\n"))
        }))
    }

    /// `None` for a path that does not start with `crate`, `super`, `self` or a child module.
    fn absolute(&self, module: &ItemPath, path: &str) -> Option<ItemPath> {
        let mut absolute = module.clone();
        for (place, step) in path.split("::").enumerate() {
            match step {
                "crate" => absolute.clear(),
                "super" => drop(absolute.pop()),
                "self" => {}
                name => {
                    absolute.push(name.to_owned());
                    (place > 0 || self.0.contains_key(&absolute)).then_some(())?;
                }
            }
        }
        Some(absolute)
    }

    /// What a module's `use` declarations name, each with whether it is public.
    fn imports(&self, module: &ItemPath) -> Vec<(ItemPath, bool)> {
        let mut imports = Vec::new();
        for found in regex!(r"(?m)^\s*(pub\S* )?use ([^;]+);").captures_iter(&self.0[module]) {
            let mut paths = regex!(r"\s+as \w+|\s").replace_all(&found[2], "").into_owned();
            while let Some(group) = regex!(r"([\w:]*)\{([^{}]*)\}").captures(&paths) {
                let spelt_out: Vec<_> = group[2].split_terminator(',').map(|end| [&group[1], end].concat()).collect();
                paths = paths.replacen(&group[0], &spelt_out.join(","), 1);
            }
            let absolute = paths.split(',').filter_map(|path| self.absolute(module, path));
            imports.extend(absolute.map(|path| (path, found.get(1).is_some())));
        }
        imports
    }

    /// The module that defines an item, however it is handed on.
    fn home_of(&self, item: &[String]) -> Option<ItemPath> {
        let depth = (1..=item.len()).rev().find(|depth| self.0.contains_key(&item[..*depth]))?;
        let module = item[..depth].to_vec();
        let handed_on = self.imports(&module).into_iter().find(|(path, _)| path.last() == item.get(depth));
        handed_on.map_or(Some(module), |(path, _)| self.home_of(&path))
    }

    /// The other modules whose items a module uses. To hand an item on is not to use it.
    fn used_by(&self, module: &ItemPath) -> BTreeSet<ItemPath> {
        let code = regex!(r"(?m)^\s*(pub\S* )?use [^;]+;").replace_all(&self.0[module], "");
        let words: BTreeSet<_> = regex!(r"\w+").find_iter(&code).map(|word| word.as_str()).collect();
        let is_used =
            |(path, is_public): &(ItemPath, bool)| !is_public || words.contains(path.last().unwrap().as_str());
        let imported = self.imports(module).into_iter().filter(is_used).map(|(path, _)| path);
        let inline = regex!(r"\w+(::\w+)+").find_iter(&code).filter_map(|path| self.absolute(module, path.as_str()));
        imported.chain(inline).filter_map(|item| self.home_of(&item)).filter(|home| home != module).collect()
    }

    /// The modules in `folder` from which imports lead back to themselves.
    fn in_circles(&self, folder: &str) -> Vec<String> {
        let modules = self.0.keys().filter(|module| module[0] == folder);
        let uses: BTreeMap<_, _> = modules.map(|module| (module, self.used_by(module))).collect();
        assert!(uses.len() > 1, "{folder} is no folder");
        let leads_back = |start: &ItemPath| {
            let (mut reached, mut waiting) = (BTreeSet::new(), vec![start]);
            while let Some(module) = waiting.pop() {
                waiting.extend(uses.get(module).into_iter().flatten().filter(|next| reached.insert(*next)));
            }
            reached.contains(start)
        };
        uses.keys().filter(|module| leads_back(module)).map(|module| module.join("::")).collect()
    }
}

#[test]
fn each_folder_uses_only_those_above_it_on_the_architecture_page() {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let order: Vec<_> = page.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let entries = std::fs::read_dir(project("src")).unwrap().map(Result::unwrap);
    let folders: BTreeSet<_> =
        entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap()).collect();
    assert_eq!(folders, order.iter().chain(&["bin"]).map(|name| name.to_string()).collect());

    let import = regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let mut upward = Vec::new();
    for (place, folder) in order.iter().enumerate() {
        let files = walkdir::WalkDir::new(project("src").join(folder)).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs")) {
            for found in import.captures_iter(&std::fs::read_to_string(file.path()).unwrap()) {
                if found[1]
                    .split(|char: char| !char.is_alphanumeric() && char != '_')
                    .any(|used| order[place + 1..].contains(&used))
                {
                    upward.push(format!("{}: {}", file.path().display(), &found[0]));
                }
            }
        }
    }
    assert_eq!(upward, Vec::<String>::new());
}

#[test]
fn no_file_in_these_folders_imports_one_that_imports_it() {
    let modules = Modules::in_src();
    let folders = ["json", "finding", "trust", "bundle", "trail", "judge", "cli"];
    assert_eq!(folders.map(|folder| modules.in_circles(folder)).concat(), Vec::<String>::new());
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let circles = |in_second: &str| {
        let files = [
            ("top/mod.rs", "mod first;\nmod second;\npub use first::First;\npub use second::Second;"),
            ("top/first.rs", "use super::second::Second;\npub struct First(Second);"),
            ("top/second.rs", in_second),
        ];
        Modules::new(files.map(|(file, text)| (file.to_owned(), text.to_owned()))).in_circles("top")
    };
    for closing in [
        "use super::first::First;",
        "use super::First as Other;",
        "use crate::{\n    top::{self, First},\n};",
        "use super::first::{self};",
        "fn make() { crate::top::First::new(); }",
    ] {
        assert_eq!(circles(closing), ["top::first", "top::second"], "{closing}");
    }
    assert_eq!(circles("/// See [`super::First`].\npub struct Second;"), Vec::<String>::new());
}
