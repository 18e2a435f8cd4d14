//! Copies a matrix tile by tile with the tensor memory accelerator, which GPUs have from `sm_90`.

use rtc_driver::{Grid, Jit, Result, TensorLayout, TensorMap};

const COLUMNS: u32 = 512;
const ROWS: u32 = 256;

fn main() -> Result<()> {
    let context = rtc_driver::context(0)?;
    let jit = Jit::new(&context)?;
    if jit.arch().number() < 90 {
        println!("{} has no tensor memory accelerator", jit.arch());
        return Ok(());
    }
    let kernel = jit.program(include_str!("tma.cu"))?.kernel::<(TensorMap, TensorMap)>("double_tiles")?;

    let stream = context.default_stream();
    let values: Vec<_> = (0..COLUMNS * ROWS).map(|index| index as f32).collect();
    let input = stream.clone_htod(&values)?;
    let mut output = stream.alloc_zeros::<f32>(values.len())?;
    let layout = TensorLayout::new([COLUMNS.into(), ROWS.into()], [32, 8]);
    let grid = Grid::new((COLUMNS / 32, ROWS / 8), (32, 8));
    // SAFETY: the layout is checked against both buffers, and its tile is the kernel's.
    unsafe { kernel.launch(&stream, grid, (layout.reading(&input), layout.writing(&mut output))) }?;

    assert!(stream.clone_dtoh(&output)?.iter().zip(&values).all(|(doubled, value)| *doubled == 2.0 * value));
    println!("doubled {} values", values.len());
    Ok(())
}
