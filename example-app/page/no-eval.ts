import { config } from "zod";

// The client's validators would try `new Function` as they load, which the page's Content-Security-Policy reports.
config({ jitless: true });
