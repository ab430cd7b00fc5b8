//! The thread that runs the engines.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use egui::ColorImage;
use fragconv::imaging::{PictureInfo, Pipeline};
use fragconv::trace::{Accumulation, Layer, StepKind};
use fragconv::{Device, Engine, Picture, Session, Tensor};

use super::compare::for_screen;
use super::setting::Setting;
use crate::files::picture::{self, Format, Photo};
use crate::jobs::batch::Started;
use crate::jobs::engine::{Backend, DeviceArgs};
use crate::jobs::sample;
use crate::support::errors::told;

/// The longest side of the copy of the picture whose passes are shown.
const STEPPING_SIDE: usize = 256;
/// A run that took longer than this is not repeated just to time it warm.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq)]
pub struct Request {
    pub setting: Setting,
    /// Where to stop and look, or `None` to make the whole picture.
    pub goal: Option<Goal>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Stop(usize),
    Layer(usize),
    /// The first pass that leaves a partial sum.
    PartialSum,
}

/// A place where a run can pause: after each pass of the classic engine, and after each layer of any engine.
pub struct Stop {
    pub index: usize,
    pub layer_index: usize,
    pub layer: Layer,
    pub sight: Sight,
}

pub enum Sight {
    /// A pass, and its number among those of its output channel.
    Pass(Accumulation, usize),
    /// A layer's result, and how many passes made it.
    Result(Tensor, usize),
}

pub enum Report {
    Picture {
        result: Box<Photo>,
        shown: ColorImage,
        first: Duration,
    },
    /// The time of a second run, if there was one.
    Warm(Option<Duration>),
    Stopped(Stop),
    /// The run ended short of its goal, after this many stops.
    Ended(usize),
    Failed(String),
}

pub struct Worker {
    /// The driver's name and level.
    pub driver: String,
    /// Each engine, with the reason if it cannot run.
    pub engines: Vec<(Engine, Result<(), String>)>,
    pub reports: Receiver<(Request, Report)>,
    running: Option<(Sender<Request>, JoinHandle<()>)>,
}

impl Worker {
    /// Fails if the device does not open, or cannot run the engine that was `asked` for.
    pub fn start(args: DeviceArgs, asked: Option<Engine>, egui: egui::Context) -> Result<Self> {
        let ((requests, inbox), (outbox, reports), (opened, opening)) =
            (mpsc::channel(), mpsc::channel(), mpsc::channel());
        let work = move |opened: &Sender<_>| -> Result<()> {
            let device = args.open()?;
            asked.into_iter().try_for_each(|engine| device.supports(engine))?;
            let support = |&engine: &Engine| (engine, device.supports(engine).map_err(told));
            let (info, engines) = (device.info(), Engine::ALL.iter().map(support).collect());
            let _ = opened.send(Ok((format!("{}, {}", info.renderer, info.level), engines)));
            Engines { device, args, inbox, outbox, egui, next: None }.serve();
            Ok(())
        };
        let thread = std::thread::spawn(move || work(&opened).unwrap_or_else(|error| _ = opened.send(Err(error))));
        match opening.recv().context("the engines did not start")? {
            Ok((driver, engines)) => Ok(Self { driver, engines, reports, running: Some((requests, thread)) }),
            Err(error) => {
                let _ = thread.join();
                Err(error)
            }
        }
    }

    /// A request that has not been started yet gives way to this one.
    pub fn send(&self, request: Request) {
        if let Some((requests, _)) = &self.running {
            let _ = requests.send(request);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Leaving the process while another thread is inside the driver can crash it.
        if let Some((requests, thread)) = self.running.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

/// Ends a paused run that nobody wants any more.
#[derive(Debug, thiserror::Error)]
#[error("the run was abandoned")]
struct Abandoned;

struct Engines {
    device: Device,
    args: DeviceArgs,
    inbox: Receiver<Request>,
    outbox: Sender<(Request, Report)>,
    egui: egui::Context,
    /// A request that arrived during another.
    next: Option<Request>,
}

impl Engines {
    fn serve(mut self) {
        while let Some(mut request) = self.wait() {
            if let Some(error) = self.work(&mut request).err().filter(|error| !error.is::<Abandoned>()) {
                self.report(&request, Report::Failed(told(error)));
            }
        }
    }

    fn work(&mut self, request: &mut Request) -> Result<()> {
        let backend = Backend::new(Some(self.device.clone()), request.setting.engine, &self.args);
        let (mut pipeline, original) = (backend.pipeline(&request.setting.effect.0)?, &request.setting.photo.picture);
        let (prepared, [width, height]) =
            pipeline.prepare([original.width(), original.height()], &PictureInfo::default())?;
        if request.goal.is_some() {
            return self.step(&mut prepared.first().1, request);
        }
        picture::check_pixels(width as u64, height as u64).and_then(|()| self.make_picture(&mut pipeline, request))
    }

    /// The newest request, or `None` once the window has closed.
    fn wait(&mut self) -> Option<Request> {
        let request = self.next.take().or_else(|| self.inbox.recv().ok())?;
        Some(self.inbox.try_iter().last().unwrap_or(request))
    }

    fn report(&self, request: &Request, report: Report) {
        let _ = self.outbox.send((request.clone(), report));
        self.egui.request_repaint();
    }

    fn make_picture(&mut self, pipeline: &mut Pipeline, request: &Request) -> Result<()> {
        let mut timed = || {
            let (photo, start) = (Photo::clone(&request.setting.photo), Instant::now());
            let result = Started::new(photo, pipeline, request.setting.effect.1, Format::Png)?.collect();
            result.map(|result| (result, start.elapsed()))
        };
        let (result, first) = timed()?;
        self.report(request, Report::Picture { shown: for_screen(&result.picture), result: result.into(), first });
        self.next = self.inbox.try_iter().last();
        let warm = (first < PATIENCE && self.next.is_none()).then(timed).transpose()?;
        self.report(request, Report::Warm(warm.map(|(_, time)| time)));
        Ok(())
    }

    /// Runs to the request's goal and waits there. A goal further on resumes the run; any other request starts afresh.
    fn step(&mut self, session: &mut Session, request: &mut Request) -> Result<()> {
        let input = small_input(session, &request.setting.photo.picture)?;
        let (mut stops, mut layers, mut layer_passes, mut channel_passes) = (0, 0, 0, 0);
        session.trace(&input, |step| {
            layer_passes += usize::from(step.kind() == StepKind::Pass);
            let pass = step.accumulation()?.map(|pass| {
                let number = channel_passes + 1;
                channel_passes = if pass.bias.is_some() { 0 } else { number };
                Sight::Pass(pass, number)
            });
            let result = step.layer_result()?.map(|result| Sight::Result(result, std::mem::take(&mut layer_passes)));
            for sight in pass.into_iter().chain(result) {
                let stop = Stop { index: stops, layer_index: layers, layer: step.layer(), sight };
                stops += 1;
                layers += usize::from(matches!(stop.sight, Sight::Result(..)));
                self.pause_if_reached(request, stop)?;
            }
            anyhow::Ok(())
        })?;
        self.report(request, Report::Ended(stops));
        Ok(())
    }

    fn pause_if_reached(&mut self, request: &mut Request, stop: Stop) -> Result<(), Abandoned> {
        let (index, layer_index) = (stop.index, stop.layer_index);
        let reached = match request.goal {
            Some(Goal::Stop(goal)) => index >= goal,
            Some(Goal::Layer(goal)) => layer_index >= goal,
            _ => matches!(&stop.sight, Sight::Pass(pass, _) if pass.bias.is_none()),
        };
        if !reached {
            return Ok(());
        }
        self.report(request, Report::Stopped(stop));
        let next = self.wait().ok_or(Abandoned)?;
        let ahead = match next.goal {
            Some(Goal::Stop(goal)) => goal > index,
            Some(Goal::Layer(goal)) => goal > layer_index,
            _ => false,
        };
        if ahead && next.setting == request.setting {
            *request = next;
            return Ok(());
        }
        self.next = Some(next);
        Err(Abandoned)
    }
}

/// A small copy of the picture, and a smaller one if the network has a fixed size or would need tiles.
fn small_input(session: &mut Session, picture: &Picture) -> Result<[Tensor; 1]> {
    let channels = if picture.channels() < 3 { 1 } else { 3 };
    let mut side = STEPPING_SIDE;
    loop {
        let input = [sample::tensor(picture, channels, sample::size_within(picture, side))?];
        if side <= 16 || session.estimate(&input).is_ok_and(|estimate| estimate.tiles == 1) {
            return Ok(input);
        }
        side /= 2;
    }
}
