fn main() -> rtc_driver::Result<()> {
    let ctx = rtc_driver::context(0)?;
    let stream = ctx.default_stream();
    let x = stream.alloc_zeros::<f32>(1)?;
    let mut y = stream.alloc_zeros::<f32>(1)?;
    let args = (2.0f64, &x, &mut y, 1u32);
    unsafe { shipped::blas::saxpy(&ctx)?.launch(&stream, rtc_driver::Grid::for_len(1), args) }
}
