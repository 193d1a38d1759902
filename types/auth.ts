export type AuthOptions = false;
