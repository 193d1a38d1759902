import { AbstractAgent } from "@ag-ui/client";
import { CopilotRuntime } from "@copilotkit/runtime/v2";
import { createCopilotExpressHandler } from "@copilotkit/runtime/v2/express";
import express from "express";
import { Observable } from "rxjs";
import { pushRun } from "../contenders/model.js";

/** CopilotKit's Express handler, with its default runner, around a custom agent in the same process. */
export function create(job) {
  class Agent extends AbstractAgent {
    run(input) {
      return new Observable((subscriber) => {
        pushRun(job, input, (event) => subscriber.next(event)).then(
          () => subscriber.complete(),
          (error) => subscriber.error(error),
        );
      });
    }
  }
  const runtime = new CopilotRuntime({ agents: { default: new Agent() }, threads: { access: "open" } });
  const app = express().use(createCopilotExpressHandler({ runtime, basePath: "/agui", cors: false }));
  return { handler: app, path: "/agui/agent/default/run" };
}
