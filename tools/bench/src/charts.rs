// SPDX-License-Identifier: GPL-2.0

//! Draws results as SVG: bars for a table's ratios, and lines for the scaling.

use crate::grid::number;
use crate::report::mean;
use crate::results::Results;
use crate::tables::{distinct, Meter, Table, Target};
use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 760;
const FONT: &str = "sans-serif";
const FASTER: RGBColor = RGBColor(0x3b, 0x7d, 0xb8);
const SLOWER: RGBColor = RGBColor(0xd9, 0x6c, 0x2b);
const GRID: RGBColor = RGBColor(0xe4, 0xe4, 0xe4);

/// The chart of a table on a meter, if there is something to draw.
pub fn draw(results: &Results, table: &Table, meter: Meter) -> Result<Option<String>> {
    let mut svg = String::new();
    match table.name {
        "scaling" => lines(results, table, meter, &mut svg)?,
        _ => bars(results, table, meter, &mut svg)?,
    }
    Ok(Some(svg).filter(|svg| !svg.is_empty()))
}

fn bars(results: &Results, table: &Table, meter: Meter, svg: &mut String) -> Result<()> {
    let goals = table.goals.iter().filter(|goal| goal.is_timed());
    let bars: Vec<_> = goals
        .filter_map(|goal| Some((goal, mean(results, meter, goal)?.value)))
        .collect();
    let baselines = distinct(bars.iter().map(|(goal, _)| goal.baseline));
    let against = match baselines[..] {
        [] => return Ok(()),
        [one] => one,
        _ => "each peer",
    };
    let judged = table.judged_on.contains(&meter);
    let target = |target| match target {
        Target::AtLeast(ratio) if judged => ratio,
        _ => 1.0,
    };
    // The axis is logarithmic, so that half as fast and twice as fast are equally far from even.
    let ends = || {
        bars.iter()
            .flat_map(|(goal, ratio)| [ratio.log2(), target(goal.target).log2()])
    };
    let (left, right) = (
        ends().fold(0.0, f64::min) - 0.1,
        ends().fold(1.0, f64::max) * 1.15,
    );

    let area =
        SVGBackend::with_string(svg, (WIDTH, 110 + 24 * bars.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let measure = if meter.counts() {
        "instructions"
    } else {
        "time"
    };
    let mut chart = ChartBuilder::on(&area)
        .caption(
            format!("{}: how much faster than {against}", table.title),
            (FONT, 22),
        )
        .margin(12)
        .x_label_area_size(48)
        .y_label_area_size(if baselines.len() > 1 { 210 } else { 145 })
        .build_cartesian_2d(left..right, 0.0..bars.len() as f64)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .disable_y_axis()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .x_labels(right.ceil() as usize - left.floor() as usize + 1)
        .x_label_formatter(&|x| format!("{}×", (x.exp2() * 100.0).round() / 100.0))
        .x_desc(format!(
            "the peer's {measure} ÷ ours ({}); further right is better{}",
            meter.name,
            if judged {
                ", and | marks the target"
            } else {
                ""
            }
        ))
        .label_style((FONT, 16))
        .draw()?;

    let text = |side| TextStyle::from((FONT, 16)).pos(Pos::new(side, VPos::Center));
    for (row, &(goal, ratio)) in bars.iter().rev().enumerate() {
        let (y, end, mark) = (row as f64 + 0.5, ratio.log2(), target(goal.target).log2());
        let colour = if ratio < 1.0 { SLOWER } else { FASTER };
        let plot = chart.plotting_area();
        plot.draw(&Rectangle::new(
            [(0.0, y - 0.33), (end, y + 0.33)],
            colour.filled(),
        ))?;
        if judged {
            plot.draw(&PathElement::new(
                [(mark, y - 0.45), (mark, y + 0.45)],
                BLACK.stroke_width(2),
            ))?;
        }
        let (x, level) = chart.backend_coord(&(end.max(mark), y));
        area.draw_text(
            &format!("{}×", number(ratio)),
            &text(HPos::Left),
            (x + 6, level),
        )?;
        let name = match baselines.len() {
            1 => goal.workload.to_owned(),
            _ => format!("{}, {}", goal.workload, goal.baseline),
        };
        area.draw_text(
            &name,
            &text(HPos::Right),
            (chart.backend_coord(&(left, y)).0 - 4, level),
        )?;
    }
    Ok(area.present()?)
}

fn lines(results: &Results, table: &Table, meter: Meter, svg: &mut String) -> Result<()> {
    let line = |workload: &&'static str| {
        let points = results
            .of(meter, workload)
            .map(|(key, figure)| (key.entries as f64, figure.value));
        (
            *workload,
            points
                .filter(|&(x, y)| x > 0.0 && y > 0.0)
                .collect::<Vec<_>>(),
        )
    };
    let lines: Vec<_> = table
        .others
        .iter()
        .map(line)
        .filter(|line| line.1.len() > 1)
        .collect();
    if lines.is_empty() {
        return Ok(());
    }
    let span = |coordinate: fn(&(f64, f64)) -> f64| {
        let all = || lines.iter().flat_map(|line| &line.1).map(coordinate);
        (all().fold(f64::MAX, f64::min) * 0.8..all().fold(0.0, f64::max) * 1.25).log_scale()
    };

    let area = SVGBackend::with_string(svg, (WIDTH, 440)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(format!("{} ({})", table.title, meter.name), (FONT, 22))
        .margin(24)
        .x_label_area_size(48)
        .y_label_area_size(60)
        .build_cartesian_2d(span(|point| point.0), span(|point| point.1))?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .x_desc("entries")
        .y_desc("ns for an operation or an entry")
        .x_label_formatter(&|x| format!("{x:.0}"))
        .y_label_formatter(&|y| y.to_string())
        .label_style((FONT, 16))
        .draw()?;
    for (position, (name, points)) in lines.iter().enumerate() {
        let style = Palette99::pick(position).stroke_width(2);
        let series = chart.draw_series(LineSeries::new(points.iter().copied(), style))?;
        series
            .label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE.mix(0.8));
    legend.label_font((FONT, 15)).draw()?;
    Ok(area.present()?)
}
