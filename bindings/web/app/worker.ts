import type { FragconvError } from "../lib/index.js";
import { type News, type Tasks, TASKS } from "./tasks.js";

const tell = (news: News): void => postMessage(news);

onmessage = ({ data: [name, order] }: MessageEvent<[keyof Tasks, never]>) => {
  TASKS[name](order, { onProgress: (done, total) => tell({ progress: [done, total] }) }).then(
    (result) => tell({ result }),
    ({ message, kind }: FragconvError) => tell({ failure: message, kind }),
  );
};
