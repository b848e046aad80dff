use nearkin::dynamic::{Array, Cells, Item, Output, PairOutputs, Precision, Query, Radius, Search};
use nearkin::kernels::Buffer;
use nearkin::nbr_search::Method;
use nearkin::{Device, Result};
use nearkin_testkit::{Emulator, devices};

const ON_A_LINE: [f32; 3] = [0.5, 4.0, 7.5];

fn output<V: Item>(buffer: &mut Buffer<V>) -> Result<Output<'_>> {
    // SAFETY: the buffer is borrowed exclusively.
    Array::from_buffer(buffer).map(|array| unsafe { Output::from_array(array) })
}

fn on_a_line(device: &Device, method: Method) -> Result<Search> {
    let (mut search, cell) = (Search::new(device, Precision::F32, 1, method)?, device.upload(&[8.0_f32])?);
    let cells = Cells::Arrays(Array::from_buffer(&cell)?, Some(Array::from_slice(&[1_u8])));
    search.update_in_cells(Array::from_slice(&ON_A_LINE), None, cells).map(|()| search)
}

#[test]
fn edges_fill_the_start_of_outputs_that_have_room() -> Result<()> {
    let query = Query::new(Radius::Cutoff(2.0)).shifts(true).distances(true);
    for device in devices() {
        for (method, any_order) in [(Method::BruteForce, false), (Method::Tree, false), (Method::Grid, true)] {
            let mut search = on_a_line(&device, method)?;
            for room in [1, 3, 2] {
                let (mut j, mut distances) = (device.upload(&vec![9_i32; room])?, vec![9.0_f32; room]);
                let outputs = PairOutputs::new().j(output(&mut j)?).distances(Output::from_slice(&mut distances));
                assert_eq!(search.edges(&query.ordered(!any_order), outputs)?, room > 1, "by {method:?} on {device}");
                assert_eq!(
                    (search.pairs(), search.counts().to_vec()?),
                    (2, if any_order { vec![] } else { vec![1, 0, 1] })
                );
                if room > 1 {
                    let j = j.to_vec()?;
                    assert!(j[..2] == [2, 0] || (any_order && j[..2] == [0, 2]), "by {method:?} on {device}");
                    assert_eq!(distances, [1.0, 1.0, 9.0][..room], "by {method:?} on {device}");
                }
            }
            search.run(&query)?;
            let mut shifts = [9; 2];
            search.export(PairOutputs::new().shifts(Output::from_slice(&mut shifts)))?;
            assert_eq!(shifts, [-1, 1], "by {method:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_fixed_capacity_with_an_output_for_its_need_neither_waits_nor_allocates() -> Result<()> {
    let emulator = Emulator::new().start();
    let device = emulator.device();
    let (positions, batch, cell) = (device.upload(&ON_A_LINE)?, device.upload(&[2, 0, 2])?, device.upload(&[8.0; 3])?);
    let periodic = Cells::Arrays(Array::from_buffer(&cell)?, Some(Array::from_slice(&[1_u8])));
    for (cells, expected) in [(periodic, ([2, 0, -1], 2)), (Cells::Open(3), ([-1; 3], 0))] {
        let (mut search, mut counts) = (Search::new(&device, Precision::F32, 1, Method::Auto)?, Vec::new());
        let (mut j, mut needed, mut rows) = (device.zeros::<i64>(3)?, device.zeros::<i64>(1)?, device.zeros::<u32>(3)?);
        let mut step = || {
            search.update_in_cells(Array::from_buffer(&positions)?, Some(Array::from_buffer(&batch)?), cells)?;
            let outputs = PairOutputs::new().j(output(&mut j)?).needed(output(&mut needed)?);
            search.edges(&Query::new(Radius::Cutoff(2.0)).fixed_n_pairs(3), outputs)?;
            output(&mut rows)?.copy_from(search.counts())
        };
        for _ in 0..2 {
            step()?;
            counts.push(emulator.counts());
        }
        assert_eq!(((counts[1] - counts[0]).waits, (counts[1] - counts[0]).allocations), (0, 0));
        // SAFETY: no size changes while the graph lives.
        let graph = unsafe { device.capture(&mut step)? };
        j.write(&[9; 3])?;
        graph.replay()?;
        assert_eq!((j.to_vec()?, needed.read_one(0)?), (expected.0.to_vec(), expected.1));
    }
    Ok(())
}

#[test]
fn edges_that_do_not_fit_their_capacity_leave_no_counts() -> Result<()> {
    for device in devices() {
        let (mut search, mut j) = (on_a_line(&device, Method::Auto)?, [9_i64]);
        search.edges(
            &Query::new(Radius::Cutoff(2.0)).fixed_n_pairs(1),
            PairOutputs::new().j(Output::from_slice(&mut j)),
        )?;
        assert!(j == [-1] && search.counts().to_vec()? == [0; 3] && search.check_list().is_err(), "on {device}");
    }
    Ok(())
}

#[test]
fn poison_is_padding_without_numbers() -> Result<()> {
    let (mut i, mut j, mut distances, mut needed) = ([9_i64; 4], [9_i32; 4], [9.0_f64; 4], [9_i64]);
    let ends = PairOutputs::new().width(2).i(Output::from_slice(&mut i)).j(Output::from_slice(&mut j));
    ends.distances(Output::from_slice(&mut distances)).needed(Output::from_slice(&mut needed)).poison()?;
    assert_eq!((i, j, needed), ([0, 0, 1, 1], [-1; 4], [-1]));
    assert!(distances.iter().all(|distance| distance.is_nan()));
    Ok(())
}
