use rtc_driver::{DynArg, Grid};
use shipped::{Range, blas, negate};

fn main() -> rtc_driver::Result<()> {
    let ctx = rtc_driver::context(0)?;
    let stream = ctx.default_stream();
    let n = 3;
    let x = stream.clone_htod(&[1.0, 2.0, 3.0])?;
    let mut y = stream.alloc_zeros(3)?;
    let grid = Grid::for_len(n);
    // SAFETY: both buffers have `n` elements.
    unsafe {
        blas::fill_float(&ctx)?.launch(&stream, grid, (&mut y, 10.0, n))?;
        blas::saxpy(&ctx)?.launch(&stream, grid, (2.0, &x, &mut y, n))?;
        blas::match_(&ctx)?.launch(&stream, grid, (&mut y, Range { low: 0.0, high: 15.0 }, n))?;
        // PTX does not tell a pointer from an integer, so this kernel's arguments are checked at the launch.
        negate::negate_first(&ctx)?.launch(&stream, Grid::new(1, 1), &mut [DynArg::in_out(&mut y)])?;
    }
    let y = stream.clone_dtoh(&y)?;
    assert_eq!(y, [-12.0, 14.0, 15.0]);
    println!("{y:?}");
    Ok(())
}
