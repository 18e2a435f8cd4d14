//! Finding a module's kernels and variables by the names that people use.

use std::{collections::HashMap, sync::OnceLock};

use super::{Kernel, Module, Variable};
use crate::{Error, Result, compilation_output::LoweredName, names};

/// From a normalised C++ name, with or without parameters, to the symbols that have it.
type Index = HashMap<String, Vec<String>>;

/// What a module's symbols are called. The indexes are made on first use, because demangling is slow.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    /// From a normalised name expression to its symbol.
    lowered: HashMap<String, String>,
    kernels: OnceLock<Index>,
    variables: OnceLock<Index>,
}

impl Names {
    pub(super) fn new(lowered: &[LoweredName]) -> Self {
        let pair = |name: &LoweredName| (names::normalise(&name.expression), name.symbol.clone());
        Self { lowered: lowered.iter().map(pair).collect(), ..Self::default() }
    }

    /// `items` is sorted by symbol, and `index` is theirs.
    fn find<'a, T>(
        &self,
        items: &'a [T],
        symbol: fn(&T) -> &str,
        index: &OnceLock<Index>,
        what: &str,
        name: &str,
        advice_if_absent: impl FnOnce() -> String,
    ) -> Result<&'a T> {
        let by_symbol =
            |wanted: &str| items.binary_search_by(|item| symbol(item).cmp(wanted)).ok().map(|at| &items[at]);
        let normal = names::normalise(name);
        if let Some(item) = by_symbol(name).or_else(|| by_symbol(self.lowered.get(&normal)?)) {
            return Ok(item);
        }
        let named = index.get_or_init(|| index_of(items.iter().map(symbol))).get(&normal);
        match named.into_iter().flatten().filter_map(|found| by_symbol(found)).collect::<Vec<_>>()[..] {
            [item] => Ok(item),
            [] => {
                let known = items.iter().map(|item| names::demangle_name(symbol(item)));
                Err(Error::NotFound(names::not_found(what, name, known) + &advice_if_absent()))
            }
            ref several => {
                let signatures: Vec<_> =
                    several.iter().map(|item| format!("`{}`", names::demangle(symbol(item)))).collect();
                Err(Error::NotFound(format!(
                    "the {what} `{name}` is ambiguous; ask for one of {}",
                    signatures.join(", ")
                )))
            }
        }
    }
}

fn index_of<'a>(symbols: impl Iterator<Item = &'a str>) -> Index {
    let mut index = Index::new();
    for symbol in symbols {
        let mut forms = [names::demangle_name(symbol), names::demangle(symbol)]
            .map(|form| names::normalise(&form.replace("(anonymous namespace)::", "")))
            .to_vec();
        forms.dedup();
        for form in forms {
            index.entry(form).or_default().push(symbol.to_owned());
        }
    }
    index
}

impl Module {
    /// Finds a kernel by its symbol, a name expression, its C++ name or its signature.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is none, or several. It lists the kernels that exist, the closest first.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        let advice = || match name.split_once('<') {
            Some((template, _)) => format!(
                ". If `{}` is a template, this instance was never instantiated: add `{name}` as a name expression \
                 (`--name` on the command line)",
                template.trim()
            ),
            None => ". A template has no kernel until a name expression instantiates it".to_owned(),
        };
        self.names.find(&self.kernels, |kernel| &kernel.symbol, &self.names.kernels, "kernel", name, advice)
    }

    /// Finds a variable as [`kernel`](Self::kernel) finds a kernel.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is none, or several.
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        self.names.find(
            &self.variables,
            |variable| &variable.symbol,
            &self.names.variables,
            "variable",
            name,
            String::new,
        )
    }
}
