//! `proofmark man`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Command;
use clap_mangen::Man;

use super::console;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;

#[derive(clap::Args)]
#[command(after_help = "For example: proofmark man verify | man -l -")]
pub struct ManArgs {
    /// The command whose page to print, or verify-receipt [default: proofmark]
    #[arg(value_name = "COMMAND")]
    page: Option<String>,
    /// Write every page into this folder, such as ~/.local/share/man/man1
    #[arg(short, long, value_name = "DIR", conflicts_with = "page")]
    output: Option<PathBuf>,
    /// Replace pages that are already there
    #[arg(long, requires = "output")]
    force: bool,
}

impl ManArgs {
    pub fn run(self, proofmark: Command, verify_receipt: Command) -> Result<Verdict> {
        let mut main = proofmark.disable_help_subcommand(true);
        main.build();
        let subcommands: Vec<_> = main.get_subcommands().filter(|command| !command.is_hide_set()).cloned().collect();
        let mut commands = [main, verify_receipt].into_iter().chain(subcommands);
        if let Some(folder) = &self.output {
            write_all(commands.map(page), folder, Existing::from_force(self.force))?;
        } else {
            let name = self.page.as_deref().unwrap_or("proofmark");
            let command = commands.find(|command| command.get_name() == name).ok_or_else(|| {
                Error::new(format_args!("there is no command {name}")).hint("`proofmark --help` lists them")
            })?;
            console::print(|out| page(command).render(out))?;
        }
        Ok(Verdict::Pass)
    }
}

fn page(command: Command) -> Man {
    Man::new(command).source(concat!("proofmark ", env!("CARGO_PKG_VERSION")))
}

fn write_all(pages: impl Iterator<Item = Man>, folder: &Path, existing: Existing) -> Result<()> {
    files::make_folder(folder)?;
    let prepare = |page: Man| {
        let path = folder.join(page.get_filename());
        let mut file = NewFile::create(&path, existing, Readers::Anyone)?;
        page.render(&mut file).and_then(|()| file.flush()).context(format_args!("cannot write {}", path.display()))?;
        Ok((file, path))
    };
    // One page that is in the way leaves all the others unwritten too.
    for (file, path) in pages.map(prepare).collect::<Result<Vec<_>>>()? {
        file.commit()?;
        console::print_line(path.display())?;
    }
    Ok(())
}
