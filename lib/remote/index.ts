import type { RemoteAgentOptions, RemoteAgentsOptions, RemoteAgentTool } from "../../types/remote.js";
import { Channel } from "../bus/channel.js";
import { Endpoint } from "../client/endpoint.js";
import { AnswerCache } from "./answer-cache.js";
import { offerOnBus } from "./bus-host.js";
import { credentialOf } from "./credential.js";
import { markRepeatable } from "../tools/repeatable.js";
import { Delegation } from "./delegation.js";
import { checkAgent, checkAgents, checkConnection, TOOL_NAME } from "./options.js";
import { failureOf } from "./outcome.js";
import type { Remote } from "./remote-thread.js";
import { PARAMETERS, readTask } from "./task.js";

function cacheFor(cache: RemoteAgentOptions["cache"]): AnswerCache | undefined {
  return cache ? new AnswerCache(cache === true ? {} : cache) : undefined;
}

function toolNameOf({ name, toolName }: RemoteAgentOptions, where: string): string {
  const slug = (name.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("_");
  const derived = `delegate_agui_${slug}`;
  if (toolName || (slug && TOOL_NAME.test(derived))) return toolName ?? derived;
  throw new TypeError(`${where}.name gives no usable tool name; set toolName`);
}

function configure(options: RemoteAgentOptions, where: string, cache: AnswerCache | undefined): Remote {
  checkConnection(where, options);
  const sendsToken = Boolean(options.token ?? options.bearerToken ?? options.bearerTokenEnv);
  const endpoint = new Endpoint(where, options, sendsToken);
  const credential = credentialOf(options, where, endpoint.log);
  return { options, toolName: toolNameOf(options, where), endpoint, credential, cache };
}

function toolOf(remote: Remote): RemoteAgentTool {
  const { name, description, bus } = remote.options;
  const { log } = remote.endpoint;
  const tool: RemoteAgentTool = {
    name: remote.toolName,
    description: description ?? `Hands a task to the remote agent ${JSON.stringify(name)} and returns its answer.`,
    parameters: structuredClone(PARAMETERS),
    returnsResult: true,
    async execute(args, context) {
      try {
        const task = readTask(args);
        return "error" in task ? task : await new Delegation(remote, task, context ?? {}).run();
      } catch (error) {
        return failureOf(error, "transport", log);
      }
    },
  };
  // A replay goes back into the call, but repeats none of the remote's runs.
  markRepeatable(tool);
  if (bus) offerOnBus(new Channel(bus, log), tool);
  return tool;
}

/**
 * Makes a tool of another AG-UI agent. Inside a turn, the remote's work streams to the user as a subagent.
 *
 * @example
 * const research = createRemoteAgentTool({ name: "researcher", endpoint, bearerTokenEnv: "RESEARCH_TOKEN" });
 * app.use("/agui", createAguiMiddleware({ auth, agent: { run, tools: [research] } }));
 */
export function createRemoteAgentTool(options: RemoteAgentOptions): RemoteAgentTool {
  checkAgent(options);
  return toolOf(configure(options, "createRemoteAgentTool: options", cacheFor(options.cache)));
}

/**
 * Makes a tool of each of several agents, with shared defaults and one cache.
 *
 * @example
 * const tools = createRemoteAgentTools({ timeoutMs: 90_000, agents: [{ name: "legal", endpoint }] });
 */
export function createRemoteAgentTools(options: RemoteAgentsOptions): RemoteAgentTool[] {
  checkAgents(options);
  const { agents, ...defaults } = options;
  const shared = cacheFor(defaults.cache);
  const names = new Set<string>();
  const remotes = agents.map((agent, index) => {
    const where = `createRemoteAgentTools: options.agents[${index}]`;
    const own = Object.fromEntries(Object.entries(agent).filter(([, value]) => value !== undefined));
    const cache = agent.cache === undefined ? shared : cacheFor(agent.cache);
    const remote = configure({ ...agent, ...defaults, ...own }, where, cache);
    if (names.has(remote.toolName)) throw new TypeError(`${where} repeats the tool name ${remote.toolName}`);
    names.add(remote.toolName);
    return remote;
  });
  return remotes.map(toolOf);
}
