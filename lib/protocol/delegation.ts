/** The request header in which one agent tells another how many delegations deep the call is. */
export const DELEGATION_DEPTH_HEADER = "agui-delegation-depth";
