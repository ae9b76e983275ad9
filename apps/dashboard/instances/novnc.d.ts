// The part of noVNC's API that the dashboard uses. The package has no types of its own.
declare module '@novnc/novnc' {
  export default class RFB extends EventTarget {
    constructor(parent: HTMLElement, socket: WebSocket);
    background: string;
    scaleViewport: boolean;
    disconnect(): void;
    focus(options?: FocusOptions): void;
    sendCtrlAltDel(): void;
    sendKey(keysym: number, code: string, isDown: boolean): void;
  }
}
