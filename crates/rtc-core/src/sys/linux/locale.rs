//! The locale of a call.

use std::ptr;

/// Keeps this thread under the C locale: with a decimal comma, PTX's `1.5` is read as 1.
pub(in crate::sys) struct CallScope {
    locale: libc::locale_t,
    previous: libc::locale_t,
}

impl CallScope {
    pub(in crate::sys) fn enter() -> Self {
        // SAFETY: the name is terminated. glibc's "C" locale is static, so this cannot fail.
        unsafe {
            let locale = libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), ptr::null_mut());
            Self { locale, previous: libc::uselocale(locale) }
        }
    }
}

impl Drop for CallScope {
    fn drop(&mut self) {
        // SAFETY: the locale is out of use before it is freed.
        unsafe {
            libc::uselocale(self.previous);
            libc::freelocale(self.locale);
        }
    }
}
